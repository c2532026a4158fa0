import { expect, test } from "vitest";
import { AGENTS, beginConversation, data, draft, put, runTurn } from "../../console-api/support.ts";
import { answer, attach, call, chooseAction, composer, textFile } from "../chat-support.ts";
import {
  audit,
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
  textOf,
  world,
} from "../support.ts";

async function addGuest(page, level, address) {
  await field(page, `People who can ${level}`).fill(address);
  await page.keyboard.press("Enter");
}

describeConsole("guests, admins and search", () => {
  test("a guest who may chat is moved by naming them under read, and a bad address is marked on its field", async () => {
    const [{ page, api, agent_id }, guest] = await Promise.all([openChat(), signIn()]);
    const { path, target } = await beginConversation(api, agent_id);
    const email = `${guest.name}@example.com`;
    await data(put(api, `${path}/share`, { users: [{ email, permission: "comment" }] }));
    await page.goto(`chat/${target.conversation_id}`);
    await chooseAction(page, "Share");
    await addGuest(page, "read", email.toUpperCase());
    await addGuest(page, "read and chat", "bob");
    await button(page, "Save").click();
    await shown(page.getByText('"bob" is not an email address.'));
    expect(await dialog(page).innerText()).not.toMatch(/users\.\d/);

    await page.reload();
    await chooseAction(page, "Share");
    await field(page, "People who can read and chat").press("Backspace");
    await submit(page);
    expect((await data(api.get(`${path}/share`))).users).toEqual([{ email, permission: "view" }]);
    await guest.page.goto(page.url());
    await shown(guest.page.getByText("shared with you to read"));
    await gone(composer(guest.page));
  });

  test("a guest opens the attachments, files and timeline of a chat with a private agent", async () => {
    const [owner, { page, name }] = await Promise.all([signIn(), signIn()]);
    const agent = await data(owner.api.post(AGENTS, draft()));
    const write = call("write_file", { file_path: "/report.md", content: "All is well" });
    world.stack.model.script({ calls: [write] }, { chunks: ["Written."] });
    await owner.page.goto(`?agent=${agent._id}`);
    await attach(owner.page, textFile("notes.txt", "My notes"));
    await say(owner.page, "Write it up");
    await shown(link(owner.page, "Timeline"));
    await chooseAction(owner.page, "Share");
    await addGuest(owner.page, "read and chat", `${name}@example.com`);
    await textOf(dialog(owner.page)).toMatch(/open only to its owner.*can read here, but not chat/s);
    await audit(owner.page, "share-private-agent");
    await submit(owner.page);

    await page.goto(owner.page.url());
    await button(page, "Preview notes.txt").click();
    await textOf(dialog(page)).toContain("My notes");
    await page.keyboard.press("Escape");
    await button(page, "Files").click();
    await textOf(dialog(page)).toMatch(/report\.md.*All is well/s);
    await page.keyboard.press("Escape");
    await link(page, "Timeline").click();
    await textOf(page.getByRole("list", { name: "Timeline" })).toContain("write_file");
  });

  test("a guest cannot carry on the owner's failed turn, and is told what to do instead", async () => {
    const [{ api, agent_id }, { page, name }] = await Promise.all([openChat(), signIn()]);
    const { path, target } = await beginConversation(api, agent_id);
    await data(put(api, `${path}/share`, { users: [{ email: `${name}@example.com`, permission: "comment" }] }));
    world.stack.model.script({ status: 401, error: "Bad key" }, { chunks: ["Here it is."] });
    await runTurn(api, { ...target, message: "Hello" });
    await page.goto(`chat/${target.conversation_id}`);
    await button(page, "Try again").click();
    await shown(page.getByText("Send a message instead"));
    await say(page, "Again, please");
    await textOf(answer(page)).toBe("Here it is.");
  });

  test("an admin sees everyone's runs by name, narrows them to one user, and stops one", async () => {
    const [user, { page }] = await Promise.all([openChat(), signIn({ admin: true })]);
    world.stack.model.script({ chunks: ["Busy", "…"], holdAfter: 1 });
    await say(user.page, "Runaway");
    await textOf(answer(user.page)).toBe("Busy");
    await page.goto("runs");
    await shown(page.getByText("No runs yet"));
    await field(page, "Whose").selectOption("Everyone's");
    await shown(button(page, "Stop Runaway"));
    await audit(page, "runs-of-everyone");
    await button(page, `Show only the runs of ${user.name}`).click();
    await expect.poll(() => page.getByRole("main").getByRole("listitem").count()).toBe(1);
    await button(page, "Stop Runaway").click();
    await textOf(messages(user.page)).toMatch(/Busy\s+Stopped/);
    await link(page.getByRole("main"), "Runaway").click();
    await textOf(page.getByRole("main")).toMatch(new RegExp(`User\\s+${user.name}.*Cancelled by`, "s"));
  });

  test("search finds words in a message, and opens the chat at that turn", async () => {
    const { page, api, agent_id } = await openChat();
    const { target } = await beginConversation(api, agent_id, { title: "Planning" });
    world.stack.model.script({ chunks: ["Yes."] }, { chunks: ["The zebra crossing is closed."] });
    world.stack.model.reply = { chunks: ["Yes."] };
    for (let turn = 0; turn < 24; turn++) await runTurn(api, { ...target, message: `Turn ${turn}.` });
    const sidebar = page.getByRole("navigation", { name: "Conversations" });
    await field(page, "Search titles and messages").fill("giraffe");
    await shown(page.getByText("No title or message matches."));
    await field(page, "Search titles and messages").fill("Zebra");
    await textOf(sidebar.locator("mark")).toBe("zebra");
    await sidebar.getByRole("link", { name: "Planning" }).click();
    const found = page.locator("article:focus");
    await textOf(found).toMatch(/^Turn 1\..*zebra crossing/s);
    await expect.poll(async () => (await found.boundingBox()).y).toSatisfy((top) => top > 0 && top < 400);
    await audit(page, "chat-search");
  });
});
