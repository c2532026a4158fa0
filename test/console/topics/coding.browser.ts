import { readFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { edit, FOURTH, plan, shell, WITH_FOURTH } from "../../coding/fourth.ts";
import { serveRepository } from "../../coding/git-server.ts";
import { saying } from "../../coding/support.ts";
import { data } from "../../console-api/support.ts";
import { CREDENTIAL, startSites, TOKEN } from "../../programs/sites.ts";
import { SANDBOXED } from "../../programs/support.ts";
import { answer } from "../chat-support.ts";
import { openEditor, save, step } from "../editor-support.ts";
import { audit, button, describeConsole, field, link, messages, say, shown, textOf, world } from "../support.ts";

const PRICE = "export function total(items) {\n  return items.reduce((sum, item) => sum + item.price, 0);\n}\n";
const MARKUP = "<img src=x onerror=alert(1)>";

const sites = await startSites();
afterAll(() => sites.close());

describeConsole(
  "a coding harness",
  () => {
    test("is given a repository, shows its commands, edits and plan, and has its changes as a patch", async () => {
      const { url } = serveRepository(sites, world.stack.directory, { "price.js": PRICE, "old.txt": "Old\n" });
      const { page, id, name } = await openEditor({ system_prompt: "", harness: FOURTH }, { admin: true });
      // Only an admin may list a host on loopback.
      const admin = world.replica.as(name, { groups: ["admins"] });
      await admin.request("PUT", "/api/secrets/shop", { value: TOKEN });
      const workspace = { network: [{ host: sites.shop.host, headers: CREDENTIAL }] };
      await data(admin.request("PUT", `/api/dynamic-agents?id=${id}`, { workspace }));
      await page.reload();
      await step(page, "Advanced");
      await field(page, "Repository").fill(url);
      await field(page, "Branch, tag or commit").fill("main");
      await field(page, "Setup").fill("echo made > setup.txt");
      await audit(page, "editor-repository");
      await save(page, 3);

      world.stack.model.script(
        plan({ "Run the tests": "in_progress", "Count quantities": "pending" }),
        shell(`echo '${MARKUP}'; seq 11; exit 1`),
        edit("price.js", PRICE.replace("item.price", "item.price * item.quantity")),
        shell("git mv old.txt 'new ü.txt'; printf '\\0' > logo.bin"),
        plan({ "Run the tests": "completed", "Count quantities": "completed" }),
        saying("The total now counts quantities."),
      );
      await page.goto(`?agent=${id}`);
      await say(page, "Fix the total");
      await textOf(answer(page)).toBe("The total now counts quantities.");
      await textOf(messages(page).locator(".todos")).toMatch(/^Plan: 2 of 2 done/);
      await textOf(messages(page).locator(".listing").first()).toMatch(/^<img .*\n7\nShow 4 more lines$/s);
      await shown(messages(page).getByText("Exit code 1"));
      await textOf(messages(page).locator("ins")).toContain("item.price * item.quantity");
      await audit(page, "coding-chat");
      await button(page, "Show 4 more lines").click();
      await textOf(messages(page).locator(".listing").first()).toMatch(/\n11$/);

      await link(page, "Changes").click();
      const changes = page.getByRole("region", { name: "Changes" });
      await textOf(changes).toMatch(
        /^4 files changed \+2 −1\s+Against main of .*logo\.bin.*new ü\.txt\s+Was old\.txt/s,
      );
      expect(await messages(page).isVisible()).toBe(false);
      await audit(page, "coding-changes");
      const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download patch").click()]);
      expect(readFileSync(await download.path(), "utf8")).toMatch(/GIT binary patch.*\+\+\+ b\/price\.js.*\+made\n$/s);

      await link(page, "Chat").click();
      world.stack.model.script(shell("git reset -q --hard; git clean -qf"), saying("Undone."));
      await say(page, "Undo it");
      await textOf(answer(page)).toBe("Undone.");
      await link(page, "Changes").click();
      await page.reload();
      await shown(changes.getByText("No changes yet"));
    });
  },
  { ...SANDBOXED, ...sites.env, ...WITH_FOURTH },
);
