import { expect, test } from "vitest";
import { answer, reply } from "../chat-support.ts";
import {
  audit,
  button,
  describeConsole,
  dialog,
  doubleClick,
  field,
  gone,
  messages,
  openChat,
  say,
  shown,
  submit,
  TICKETS,
  textOf,
  world,
} from "../support.ts";

describeConsole("branches", () => {
  test("a turn is regenerated, edited, switched back to, carried on and forked, and no call runs twice", async () => {
    const { page } = await openChat(TICKETS);
    const { model } = world.stack;
    const sent = () => model.requests.at(-1).messages.map(({ text }) => text);
    model.script({ calls: [{ name: "tickets_lookup", args: { text: "T-1" } }] }, reply("First."), reply("Second."));
    await say(page, "Find it");
    await button(page, "Regenerate the answer").click();
    await textOf(dialog(page)).toContain("Already run, and not undone: tickets_lookup");
    await submit(page, "Regenerate");
    await textOf(answer(page)).toBe("Second.");
    await page.getByRole("button", { name: "1 call had already run on another branch" }).click();
    await textOf(messages(page)).toMatch(/2 of 2.*tickets_lookup {"text":"T-1"}: succeeded/s);

    model.script(reply("Third."));
    await doubleClick(button(page, "Regenerate the answer"));
    await textOf(messages(page)).toMatch(/3 of 3.*Third/s);

    await button(page, "Edit the message").click();
    await field(page, "Your message").fill("Leave it");
    await page.reload();
    await shown(dialog(page));
    await audit(page, "edit-message");
    model.script(reply("Left."));
    await submit(page, "Send");
    await textOf(messages(page)).toMatch(/^Leave it.*4 of 4.*Left/s);

    for (const version of [3, 2, 1]) {
      await button(page, "Previous version").press("Enter");
      await textOf(messages(page)).toContain(`${version} of 4`);
    }
    await page.reload();
    await shown(page.getByText("This is an older branch."));
    await textOf(answer(page)).toBe("First.");
    await audit(page, "older-branch");
    model.script(reply("Onward."));
    await say(page, "Go on");
    await textOf(messages(page)).toMatch(/First.*Go on.*Onward/s);
    await gone(page.getByText("This is an older branch."));
    expect(sent()).toEqual(["Find it", "", "Found T-1", "First.", "Go on"]);

    await doubleClick(button(page, "Fork into a new chat").first());
    await expect.poll(() => page.title()).toContain("Find it (fork)");
    await textOf(messages(page)).toMatch(/^Find it(?!.*Onward).*First/s);
    await expect.poll(() => page.getByRole("link", { name: /\(fork\)/ }).count()).toBe(1);
    expect([world.mcp.calls.length, model.requests.length]).toEqual([1, 6]);
  });
});
