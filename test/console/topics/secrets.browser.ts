import { expect, test } from "vitest";
import { AGENTS, data, draft, put, remove } from "../../console-api/support.ts";
import { audit, button, describeConsole, dialog, field, gone, shown, signIn, submit, world } from "../support.ts";

describeConsole("secrets", () => {
  test("a secret is set, given to a host in the editor, and deleted with word of what uses it", async () => {
    const { page, api } = await signIn();
    const { _id, name } = await data(api.post(AGENTS, draft({ harness: { id: "native" } })));
    const stored = async () => (await data(api.get(`${AGENTS}/agents/${_id}`))).workspace.network;
    async function fillNew() {
      await button(page, "New secret").click();
      await field(page, "Name").fill("pay");
      await field(page, "Value").fill("typed-value");
    }

    await page.goto("secrets");
    await fillNew();
    await audit(page, "secret-dialog");
    expect(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toContain("typed-value");
    await submit(page);
    await fillNew();
    await button(dialog(page), "Save").click();
    await shown(page.getByText("There is already a secret with this name"));
    await submit(page, "Cancel");

    await page.goto(`agents/${_id}?step=advanced`);
    const host = (number) => page.getByRole("group", { name: `host ${number}`, exact: true });
    for (const [at, text] of ["https://pypi.org", "pay.example.com"].entries()) {
      await button(page, "Add host").click();
      await field(host(at + 1), "Host").fill(text);
    }
    await shown(host(1).getByText("Expected a host"));
    await button(host(2), "Add header").click();
    await field(host(2), "Header").fill("Authorization");
    await field(host(2), "Value").click();
    await page.getByRole("option", { name: "Bearer" }).click();
    await field(host(2), "Writes that need no approval").fill("POST /quotes\n");
    await host(2).scrollIntoViewIfNeeded();
    await audit(page, "network");
    await button(page, "Remove host 1").click();
    await gone(page.getByText("Expected a host"));
    await button(page, "Save").click();
    await expect
      .poll(stored)
      .toEqual([
        { host: "pay.example.com", headers: { Authorization: `Bearer \${secret:pay}` }, unattended: ["POST /quotes"] },
      ]);

    await page.goto("secrets");
    await shown(page.getByText(`Used by the agent ${name}`));
    await audit(page, "secrets");
    await button(page, "Delete pay").click();
    await shown(dialog(page).getByText(name));
    await submit(page, "Delete");
    await shown(page.getByText("No secrets"));
  });

  test("saving a server whose secret has been deleted says that its requests are not sent", async () => {
    const { page, name } = await signIn({ admin: true });
    const api = world.replica.as(name, { groups: ["admins"] });
    const headers = { Authorization: `Bearer \${secret:desk}` };
    await data(put(api, "/api/secrets/desk", { value: "dummy-value" }));
    await data(
      api.post("/api/mcp-servers", { id: "desk", name: "Desk", transport: "http", endpoint: world.mcp.url, headers }),
    );
    await data(remove(api, "/api/secrets/desk"));
    await page.goto("servers");
    await button(page, "Edit Desk").click();
    await field(page, "Description").fill("The help desk");
    await submit(page);
    await shown(page.getByText(/Desk is saved, but:\s+Authorization of headers: Secret 'desk' has been deleted/));
  });
});
