import { expect, test } from "vitest";
import { answer, call, close, composer, gate, LOOKUP, textFile, WITH_FORMS } from "../chat-support.ts";
import { isFocused, moveFocus } from "../keyboard.ts";
import {
  button,
  describeConsole,
  dialog,
  field,
  gone,
  link,
  messages,
  openChat,
  shown,
  textOf,
  world,
} from "../support.ts";

const MOST_PRESSES = 40;

/** Moves the focus to a control by `key` alone, and then presses `then` on it. */
async function reach(control, key, then = "Enter") {
  await moveFocus(control, key, MOST_PRESSES);
  if (then) await control.page().keyboard.press(then);
}

async function write(page, text) {
  await isFocused(composer(page));
  await expect.poll(() => composer(page).isEditable()).toBe(true);
  await page.keyboard.type(text);
  await page.keyboard.press("Enter");
}

describeConsole("a chat by keyboard alone", () => {
  test("attach, send, steer, approve, fill in a form, stop and try again", async () => {
    const { page } = await openChat(WITH_FORMS);
    const { release, open } = gate();
    const fields = [{ field_name: "notify", field_type: "multiselect", field_values: ["ops"], required: true }];
    world.stack.model.script(
      { chunks: ["Looking."], ...LOOKUP, holdAfter: 1, release },
      close(7),
      { calls: [call("request_user_input", { prompt: "Tell whom?", fields })] },
      { chunks: ["Half", " more"], holdAfter: 1 },
      { status: 401, error: "Bad key" },
      { chunks: ["Done."] },
    );
    const chooser = page.waitForEvent("filechooser");
    await reach(button(page, "Attach files"), "Tab");
    await (await chooser).setFiles(textFile("notes.txt", "My notes"));
    await shown(button(page, "Preview notes.txt"));
    await reach(composer(page), "Shift+Tab", null);
    await write(page, "Find the outage");
    await textOf(answer(page)).toBe("Looking.");
    await write(page, "Close it too");
    await shown(page.getByText("Waits for the agent's next step"));
    open();

    await reach(button(page, "Approve"), "Shift+Tab");
    await page.keyboard.press("Enter");
    await shown(field(page, "ops"));
    await isFocused(composer(page));
    await reach(field(page, "ops"), "Shift+Tab", "Space");
    await reach(button(page, "Submit"), "Tab");
    await textOf(answer(page)).toBe("Half");
    await reach(button(page, "Stop"), "Tab");
    await textOf(messages(page)).toMatch(/Half\s+Stopped/);
    await write(page, "Once more");
    await reach(button(page, "Try again"), "Shift+Tab");
    await textOf(answer(page)).toBe("Done.");
    expect(world.mcp.calls.map(({ name }) => name)).toEqual(["lookup", "close"]);

    await reach(button(page, "Preview notes.txt"), "Shift+Tab");
    await textOf(dialog(page)).toContain("My notes");
    await page.keyboard.press("Escape");
    await isFocused(button(page, "Preview notes.txt"));
  });

  test("abandon an approval, rename, search and open the timeline", async () => {
    const { page } = await openChat(WITH_FORMS);
    world.stack.model.script(close(7), { chunks: ["It stays open."] });
    await write(page, "Close it");
    await shown(button(page, "Approve"));
    await write(page, "No, wait");
    await reach(button(page, "Send anyway"), "Tab");
    await textOf(answer(page)).toBe("It stays open.");

    await reach(button(page, "Conversation actions"), "Shift+Tab");
    await reach(page.getByRole("menuitem", { name: "Rename" }), "ArrowDown");
    await reach(field(page, "Title"), "Tab", "ControlOrMeta+A");
    await page.keyboard.type("Ticket 7\n");
    await gone(dialog(page));
    await reach(field(page, "Search titles and messages"), "Shift+Tab", null);
    await page.keyboard.type("stays open");
    await reach(page.getByRole("link", { name: /Ticket 7.*stays/ }), "Tab");
    await textOf(page.locator("article:focus")).toContain("No, wait");
    await reach(link(page, "Timeline").last(), "Tab");
    await shown(page.getByRole("list", { name: "Timeline" }));
    expect(world.mcp.calls).toEqual([]);
  });
});
