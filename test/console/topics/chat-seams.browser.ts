// Where branches, files, steering, sharing and search meet.
import { expect, test } from "vitest";
import { CONVERSATIONS, data, put, RUNS, remove } from "../../console-api/support.ts";
import { answer, attach, close, composer, gate, reply, secondTab, textFile } from "../chat-support.ts";
import {
  button,
  describeConsole,
  dialog,
  field,
  gone,
  link,
  messages,
  openChat,
  say,
  shown,
  signIn,
  submit,
  TICKETS,
  textOf,
  world,
} from "../support.ts";

const idOf = (page) => new URL(page.url()).pathname.split("/").at(-1);

async function ask(page, text, answered) {
  world.stack.model.script(reply(answered));
  await say(page, text);
  await textOf(answer(page)).toBe(answered);
  await gone(button(page, "Stop"));
}

async function edit(page, text, answered, also) {
  world.stack.model.script(reply(answered));
  await button(page, "Edit the message").last().click();
  await field(page, "Your message").fill(text);
  await also?.();
  await submit(page, "Send");
  await textOf(answer(page)).toBe(answered);
}

describeConsole("the seams of a chat", () => {
  test("an edit names the message's files, keeps them without any text, and can leave them out", async () => {
    const { page } = await openChat();
    const lastRequest = () => JSON.stringify(world.stack.model.requests.at(-1).messages);
    await attach(page, textFile("notes.txt", "The kettle is broken"));
    await ask(page, "Read this", "Read.");
    await edit(page, "", "Read again.");
    expect(lastRequest()).toContain("The kettle is broken");
    expect(lastRequest()).not.toContain("Read this");
    await edit(page, "", "Unread.", async () => {
      await field(page, "Attach notes.txt again").uncheck();
      expect(await button(dialog(page), "Send").isDisabled()).toBe(true);
      await field(page, "Your message").fill("Never mind");
    });
    expect(lastRequest()).not.toContain("kettle");
    await gone(messages(page).getByText("notes.txt"));
  });

  test("a search hit on an old branch outlives a reload, and a message there asks before it abandons an approval", async () => {
    const { page } = await openChat(TICKETS);
    await ask(page, "Hello", "Hi.");
    await ask(page, "Which animal?", "An aardvark.");
    await edit(page, "Which plant?", "A fern.");
    world.stack.model.script(close(1));
    await say(page, "Close it");
    await shown(button(page, "Approve"));

    await page.getByRole("searchbox").fill("aardvark");
    await page.getByRole("link", { name: /aardvark/ }).click();
    await textOf(answer(page)).toBe("An aardvark.");
    await page.reload();
    await shown(page.getByText("This is an older branch."));
    await gone(button(page, "Approve"));
    world.stack.model.script(reply("It digs."));
    await say(page, "Tell me more");
    await submit(page, "Send anyway");
    await textOf(messages(page)).toMatch(/aardvark.*Tell me more.*It digs/s);
    await gone(link(page, "Approvals 1"));
    expect(world.mcp.calls).toEqual([]);
  });

  test("a message that steers just before an approval outlives a reload, and is read after it", async () => {
    const { page } = await openChat(TICKETS);
    const { release, open } = gate();
    world.stack.model.script({ ...close(1), chunks: ["I will", " close it."], holdAfter: 1, release });
    world.stack.model.reply = reply("Done.");
    await say(page, "Close it");
    await textOf(answer(page)).toBe("I will");
    await composer(page).fill("And be brief");
    await button(page, "Steer").click();
    await shown(messages(page).getByText("And be brief"));
    open();
    await shown(button(page, "Approve"));
    await page.reload();
    await shown(messages(page).getByText("And be brief"));
    await button(page, "Approve").click();
    await textOf(answer(page)).toBe("Done.");
    expect(JSON.stringify(world.stack.model.requests.at(-1).messages)).toContain("And be brief");
  });

  test("a guest who may chat forks with the files, and the fork outlives its origin", async () => {
    const [{ page, api }, guest] = await Promise.all([openChat(), signIn()]);
    await attach(page, textFile("notes.txt", "The kettle is broken"));
    await ask(page, "Read this", "Read.");
    const path = `${CONVERSATIONS}/${idOf(page)}`;
    const share = (permission) =>
      data(put(api, `${path}/share`, { users: [{ email: `${guest.name}@example.com`, permission }], teams: [] }));
    await share("view");
    await guest.page.goto(page.url());
    await textOf(answer(guest.page)).toBe("Read.");
    await gone(button(guest.page, "Fork into a new chat"));
    await share("comment");
    await guest.page.reload();
    await button(guest.page, "Fork into a new chat").click();
    await expect.poll(() => guest.page.title()).toContain("(fork)");
    await data(remove(api, path));
    await guest.page.reload();
    await messages(guest.page)
      .getByRole("button", { name: /notes.txt/ })
      .first()
      .click();
    await textOf(dialog(guest.page)).toContain("The kettle is broken");
    await guest.page.keyboard.press("Escape");
    await ask(guest.page, "And now?", "Mend it.");
  });

  test("two tabs edit one message, and both versions are kept", async () => {
    const { page } = await openChat();
    await ask(page, "One", "First.");
    const tab = await secondTab(page);
    await textOf(answer(tab)).toBe("First.");
    await edit(page, "Two", "Second.");
    await edit(tab, "Three", "Third.");
    await textOf(messages(tab)).toContain("3 of 3");
  });

  test("a chat that is deleted while its message is on the way does not take it", async () => {
    const { page, api } = await openChat();
    await ask(page, "Hello", "Hi.");
    await page.route(`**${RUNS}`, async (route) => {
      await data(remove(api, `${CONVERSATIONS}/${idOf(page)}`));
      await route.continue();
    });
    await say(page, "A long thought");
    await textOf(page.getByRole("main")).toMatch(/Your unsent message\s+A long thought/);
    expect(world.stack.model.requests).toHaveLength(1);
  });

  test("an address whose branch is cut short shows the latest", async () => {
    const { page } = await openChat();
    await ask(page, "Hello", "Hi.");
    await page.goto(`${page.url()}?branch=x`);
    await ask(page, "Still there?", "Yes.");
  });
});
