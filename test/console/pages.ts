import { expect, test } from "vitest";
import { data, put } from "../console-api/support.ts";
import { createClient } from "../support/client.ts";
import { audit, button, dialog, field, gone, link, PHONE, shown, signIn, submit, textOf, world } from "./support.ts";

export function pagesSuite() {
  test("an admin adds and probes a server, writes a skill, registers a model and reads the system's health", async () => {
    const { page } = await signIn({ name: "Ada", admin: true });
    await page.goto("servers");
    await button(page, "New MCP server").click();
    await field(page, "Name").fill("Help desk");
    await field(page, "ID").fill("help desk");
    await field(page, "Endpoint").fill(world.mcp.url);
    await button(page, "Add header").click();
    await field(page, "Name").last().fill("X-Key");
    await field(page, "Value").fill("dummy-key");
    await button(page, "Save").click();
    await textOf(dialog(page)).toContain("A server's ID has only letters");
    await audit(page, "server-form");
    await field(page, "ID").fill("help");
    await submit(page);
    // An edit sends the masked value back, which keeps the stored one.
    await button(page, "Edit Help desk").click();
    await field(page, "Description").fill("Tickets and their history");
    await submit(page);
    await button(page, "Probe Help desk").click();
    await textOf(dialog(page)).toMatch(/2 tools.*Closes a ticket/s);
    expect(world.mcp.requests.findLast(({ method }) => method === "tools/list").headers["x-key"]).toBe("dummy-key");
    await page.keyboard.press("Escape");
    await audit(page, "servers");

    await link(page, "Skills").click();
    await button(page, "New skill").click();
    await field(page, "Name").fill("Triage");
    await field(page, "Instructions").fill("# Triage");
    const logo = { name: "logo.png", mimeType: "image/png", buffer: Buffer.from([137, 0, 255]) };
    await page.getByLabel("Files to upload").setInputFiles(logo);
    await shown(page.getByText("3 bytes"));
    await submit(page);
    await button(page, "Edit Triage").click();
    expect(await field(page, "Instructions").inputValue()).toBe("# Triage");
    await field(page, "Description").fill("Sorts tickets");
    await submit(page);
    const [skill] = await world.stack.store.collection("agent_skills").find({ where: { name: "Triage" } });
    expect(skill).toMatchObject({ description: "Sorts tickets", binary_files: [{ path: "logo.png", size: 3 }] });
    await audit(page, "skills");

    await link(page, "Models").click();
    await button(page, "New model").click();
    await field(page, "Name").fill("Small");
    await field(page, "Provider").fill("openai");
    await field(page, "Model ID").fill("small-1");
    await submit(page);
    await shown(page.getByText("small-1"));
    await audit(page, "models");

    await link(page, "System").click();
    await textOf(page.getByRole("main")).toMatch(
      /The database answers.*Deep Agents\s+Available.*Dependency: pass.*SQLite\s+Healthy/s,
    );
    await audit(page, "system");
    await page.route("**/api/admin/schema", (route) => route.fulfill({ status: 503, json: { error: "No database" } }));
    await page.getByRole("button", { name: "Check again" }).click();
    await shown(page.getByText("No database"));
    expect(await page.getByText("Healthy").count()).toBe(0);
    await page.goto("new-agent?step=skills");
    await field(page, "Triage").check();
    await audit(page, "editor-skills");
  });

  test("agents are searched, paged and deleted, and a failed list can be tried again", async () => {
    const { page } = await signIn({ admin: true });
    for (let number = 1; number <= 21; number++) {
      await world.stack.addAgent({
        name: `Fleet ${number}`,
        description: "Watches one cluster.",
        created_at: new Date(number),
      });
    }
    const LIST = "**/api/dynamic-agents?*";
    await page.route(LIST, (route) => route.fulfill({ status: 503, json: { error: "Database not connected" } }), {
      times: 1,
    });
    await page.goto("agents");
    await button(page, "Try again").click();
    await field(page, "Search agents").fill("fleet");
    await shown(page.getByText("21 in all"));
    await audit(page, "agents");
    await button(page, "Next").click();
    await button(page, "Delete Fleet 1").click();
    await submit(page, "Delete");
    await shown(page.getByText("Nothing matches"));
  });

  test("an admin finds another user's run, and then removes and erases that user", async () => {
    const [{ page }, { name }] = [await signIn({ admin: true }), await signIn()];
    const { accounts } = world.replica.engine.signIn;
    const user = (await accounts.users()).find((one) => one.name === name);
    const target = await world.stack.addAgent();
    world.stack.model.script({ chunks: ["Hello."] });
    await world.replica.gateway(user._id).chat({ ...target, message: "Hello" });
    await page.goto("runs");
    await field(page, "Whose").selectOption("true");
    await shown(page.getByText(target.conversation_id));

    const position = (await accounts.users()).findIndex(({ _id }) => _id === user._id);
    await page.goto(`users?page=${Math.floor(position / 20) + 1}`);
    await button(page, `Remove ${user.email}`).click();
    await field(page, "Also erase their data").check();
    await audit(page, "remove-user");
    await submit(page, "Remove and erase");
    await gone(page.getByText(user.email));
    expect(await world.replica.engine.records.count({ owner_subject: user._id })).toBe(0);
  });

  test("on a phone, a user forgets a memory, and makes and revokes a key", async () => {
    const { page, api, name } = await signIn();
    const { agent_id } = await world.stack.addAgent();
    await data(put(api, "/api/v1/memories", { agent_id, key: "region", content: "Works in eu-west-1." }));
    async function visit(item) {
      await page.setViewportSize(PHONE);
      await button(page, "Menu").click();
      await button(page, name).click();
      await page.getByRole("menuitem", { name: item }).click();
      await gone(dialog(page));
    }
    await page.goto("./");
    await visit("My memories");
    await shown(page.getByText("Works in eu-west-1."));
    await audit(page, "memories");
    await button(page, "Forget region").click();
    await submit(page, "Forget");
    await shown(page.getByText("Nothing is remembered of you"));

    await visit("My API keys");
    await button(page, "New API key").click();
    await field(page, "Name").fill("Laptop");
    await submit(page, "Create");
    const withKey = createClient(world.replica.url, {
      authorization: `Bearer ${await page.locator("pre").innerText()}`,
    });
    expect((await data(withKey.get("/api/auth/me"))).name).toBe(name);
    await audit(page, "api-keys");
    await button(page, "Revoke Laptop").click();
    await submit(page, "Revoke");
    await expect.poll(async () => (await withKey.get("/api/auth/me")).status).toBe(401);
  });
}
