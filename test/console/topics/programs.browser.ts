import { expect, onTestFinished, test } from "vitest";
import { startSites } from "../../programs/sites.ts";
import { SANDBOXED } from "../../programs/support.ts";
import { answer } from "../chat-support.ts";
import { openEditor, save, step } from "../editor-support.ts";
import { audit, button, describeConsole, field, link, say, shown, textOf } from "../support.ts";

describeConsole(
  "an agent that is a program",
  () => {
    test("is edited and given a host, asks before it writes there, and shows its log and requests", async () => {
      const sites = await startSites();
      onTestFinished(() => sites.close());
      const { url, host } = sites.plain;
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
      await audit(page, "editor-workspace");
      await save(page, 2);
      expect(await stored()).toMatchObject({ program: { command }, workspace: { network: [host] } });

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
  },
  SANDBOXED,
);
