import { expect, test } from "vitest";
import { openEditor } from "../editor-support.ts";
import {
  audit,
  button,
  describeConsole,
  dialog,
  field,
  link,
  newPage,
  shown,
  signIn,
  submit,
  textOf,
} from "../support.ts";

describeConsole("users, teams and the audit log", () => {
  test("an admin adds a user who then signs in, makes a team of them, and finds it all in the audit log", async () => {
    const { page } = await signIn({ name: "Root", admin: true });
    await page.goto("users");
    await button(page, "New user").click();
    await field(page, "Email").fill("ann at example.com");
    await field(page, "Name").fill("Ann");
    await field(page, "Teams").fill("ops");
    await page.keyboard.press("Enter");
    await field(page, "Email").press("Enter");
    await textOf(dialog(page)).toContain("This is not an email address.");
    await audit(page, "user-form");
    await field(page, "Email").fill("ann@example.com");
    await submit(page, "Add");
    await audit(page, "users");

    const hers = await newPage();
    await hers.goto(await page.locator("pre").innerText());
    await shown(button(hers, "Ann"));
    for (const path of ["users", "users/teams", "audit"]) {
      await hers.goto(path);
      await shown(hers.getByText("is not shared with you"));
    }

    await link(page, "Teams").click();
    await button(page, "New team").click();
    await field(page, "Name").fill("sales");
    await field(page, "Members").fill("ann");
    await page.getByRole("option", { name: "ann@example.com" }).click();
    await field(page, "Name").click();
    await audit(page, "team-form");
    await submit(page);
    await textOf(page.getByRole("main")).toMatch(/ops\s+1 member · ann@example.com\s+sales\s+1 member/);
    await audit(page, "teams");
    await button(page, "Edit ops").click();
    await field(page, "Members").press("Backspace");
    await page.keyboard.press("Tab");
    await submit(page);

    await link(page, "Users").click();
    await button(page, "Edit ann@example.com").click();
    await field(page, "Role").selectOption("admin");
    await submit(page);
    const me = await (await hers.request.get("/api/auth/me")).json();
    expect(me.data).toMatchObject({ name: "Ann", groups: ["sales"], is_admin: true });

    await link(page, "Audit log").click();
    await shown(page.getByText("root@example.com added ann@example.com"));
    await shown(page.getByText("root@example.com changed ann@example.com").first());
    await audit(page, "audit");

    await field(page, "What").selectOption("session");
    await field(page, "Who").fill("ann@example.com");
    await page.keyboard.press("Enter");
    await textOf(page.getByRole("main").getByRole("list")).toMatch(/^ann@example.com signed in[^@]+$/);
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download CSV").click()]);
    expect(download.url()).toContain("action=session&actor=ann%40example.com&format=csv");
  });

  test("a staged version reads as a sentence in the audit log", async () => {
    const { page, id } = await openEditor({}, { name: "Stager", admin: true });
    await field(page, "Description").fill("Next");
    await button(page, "Save without going live").click();
    await shown(link(page, "Saved as version 2"));
    const log = await page.context().newPage();
    await log.goto("audit");
    await shown(log.getByText(`stager@example.com staged a version of the agent ${id}`));
  });
});
