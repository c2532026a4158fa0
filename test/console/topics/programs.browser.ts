import { afterAll, expect, test } from "vitest";
import { addProgram } from "../../programs/code-support.ts";
import { startSites } from "../../programs/sites.ts";
import { SANDBOXED } from "../../programs/support.ts";
import { answer } from "../chat-support.ts";
import { openEditor, save, step } from "../editor-support.ts";
import { audit, button, describeConsole, field, link, say, shown, signIn, submit, textOf } from "../support.ts";

const sites = await startSites();
afterAll(() => sites.close());

describeConsole(
  "an agent that is a program",
  () => {
    test("is edited and given a host, asks before it writes there, and shows its log and requests", async () => {
      // A write waits only if it gets headers, and those are added only over HTTPS.
      const { url, host } = sites.shop;
      const { page, id, stored } = await openEditor(
        { system_prompt: "", program: { command: "true" } },
        { admin: true },
      );
      const command = `echo Looking >&2; curl -s -o /dev/null ${url}/stock; curl -s -d 1 ${url}/orders`;
      await step(page, "Instructions");
      await field(page, "Command").fill(command);
      await audit(page, "editor-program");
      await step(page, "Advanced");
      await button(page, "Add host").click();
      await field(page, "Host").fill(host);
      await button(page, "Add header").click();
      await field(page, "Header").fill("X-Shop");
      await field(page, "Value").fill("north");
      await field(page, "Value").blur();
      await audit(page, "editor-workspace");
      await save(page, 2);
      expect(await stored()).toMatchObject({
        program: { command },
        workspace: { network: [{ host, headers: { "X-Shop": "north" } }] },
      });

      await page.goto(`?agent=${id}`);
      await say(page, "Order one");
      await shown(button(page, "Approve"));
      await audit(page, "program-approval");
      expect(sites.lines()).toEqual(["GET /stock"]);
      await button(page, "Approve").click();
      await textOf(answer(page)).toBe("POST /orders");
      await link(page, "Timeline").click();
      await textOf(page.getByRole("list", { name: "Timeline" })).toMatch(/GET \S+\/stock\s+200.*Approved/s);
      await textOf(page.getByRole("main")).toMatch(/Program log.*Looking/s);
      await audit(page, "program-run");
      expect(sites.lines().filter((line) => line.startsWith("POST"))).toHaveLength(1);
    });

    test("keeps its folder of code over a save, a merge with a newer upload, and a clone", async () => {
      const { page, api } = await signIn({ admin: true });
      const folder = (word) => ({ "agent.sh": `echo ${word} "$1"` });
      const { id, change } = await addProgram(
        api,
        folder("First"),
        { command: "sh agent.sh" },
        { visibility: "private" },
      );
      async function expectAnswer(agent, text) {
        await page.goto(`?agent=${agent}`);
        await say(page, "Go");
        await textOf(answer(page)).toBe(text);
      }

      await page.goto(`agents/${id}?step=instructions`);
      await shown(page.getByText("It has a folder of code"));
      await field(page, "Command").fill("sh agent.sh saved");
      await save(page, 2);
      await expectAnswer(id, "First saved");

      await page.goto(`agents/${id}?step=instructions`);
      await field(page, "Command").fill("sh agent.sh merged");
      await change(folder("Second"), { command: "sh agent.sh saved" });
      await button(page, "Save").click();
      await submit(page, "Merge into my draft");
      await save(page, 4);

      await page.goto(`new-agent?from=${id}`);
      await save(page, 1);
      await page.waitForURL(/\/agents\//);
      await expectAnswer(new URL(page.url()).pathname.split("/").at(-1), "Second merged");
      await link(page, "Timeline").click();
      await shown(page.getByText("The program called no model or tool"));
    });
  },
  { ...SANDBOXED, ...sites.env },
);
