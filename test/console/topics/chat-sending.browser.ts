import { expect, test } from "vitest";
import { CONVERSATIONS, data, RUNS, remove } from "../../console-api/support.ts";
import { answer, attach, chooseAction, close, composer, gate, LOOKUP, textFile } from "../chat-support.ts";
import {
  audit,
  button,
  describeConsole,
  dialog,
  doubleClick,
  gone,
  link,
  messages,
  openChat,
  say,
  shown,
  submit,
  TICKETS,
  textOf,
  world,
} from "../support.ts";

const PICTURE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

/** Messages reach the engine, and its answers to them are lost, until the function that this gives is called. */
async function loseAnswers(page) {
  let isCut = true;
  await page.route(`**${RUNS}`, async (route) => {
    if (!isCut) return route.continue();
    await route.fetch();
    await route.abort();
  });
  return () => {
    isCut = false;
  };
}

async function drop(page, selector, file) {
  const dataTransfer = await page.evaluateHandle(({ name, type, base64 }) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], name, { type }));
    return transfer;
  }, file);
  await page.dispatchEvent(selector, "dragenter", { dataTransfer });
  await shown(page.getByText("Drop files to attach them"));
  await page.dispatchEvent(selector, "drop", { dataTransfer });
  await gone(page.getByText("Drop files to attach them"));
}

describeConsole("sending a message", () => {
  test("a double click on Send sends once, and does not stop the answer", async () => {
    const { page } = await openChat();
    const { release, open } = gate();
    world.stack.model.script(
      { chunks: ["Hi."] },
      { chunks: ["5~10 days", " or 20~30 hours, ~~not 4~~"], holdAfter: 1, release },
    );
    await say(page, "Hello");
    await shown(link(page, "Timeline"));
    await composer(page).fill("How long?");
    await doubleClick(button(page, "Send"));
    await shown(button(page, "Stop"));
    open();
    await textOf(answer(page)).toBe("5~10 days or 20~30 hours, not 4");
    expect(await answer(page).locator("del").allInnerTexts()).toEqual(["not 4"]);
    expect(world.stack.model.requests).toHaveLength(2);
  });

  test("a message whose answer is lost is not called unsent, and runs once when the network is back", async () => {
    const { page } = await openChat(TICKETS);
    world.stack.model.script({ chunks: ["Hi."] }, LOOKUP, { chunks: ["Found it."] });
    await say(page, "Hello");
    await shown(link(page, "Timeline"));
    const mend = await loseAnswers(page);
    await say(page, "Look it up");
    await shown(page.getByText("Your message may have arrived"));
    await gone(page.getByText("not sent"));
    await audit(page, "chat-unconfirmed");
    mend();
    await expect.poll(() => composer(page).inputValue()).toBe("");
    await textOf(answer(page)).toBe("Found it.");
    expect(await page.getByRole("article").count()).toBe(2);
    expect(world.mcp.calls).toHaveLength(1);
  });

  test("a first message that is sent again after a reload makes one chat and one run", async () => {
    const { page, api } = await openChat(TICKETS);
    world.stack.model.script(LOOKUP, { chunks: ["Found it."] });
    const mend = await loseAnswers(page);
    await say(page, "Look it up");
    await button(page, "Stop trying").click();
    await shown(page.getByText("This message may have arrived"));
    mend();
    await page.reload();
    await shown(page.getByText("This message may have arrived"));
    await button(page, "Send").click();
    await textOf(answer(page)).toBe("Found it.");
    expect((await data(api.get(CONVERSATIONS))).items).toHaveLength(1);
    expect((await data(api.get(RUNS))).items).toHaveLength(1);
    expect(world.mcp.calls).toHaveLength(1);
  });

  test("a message during an answer steers it, and one during an approval asks first", async () => {
    const { page } = await openChat(TICKETS);
    const { release, open } = gate();
    world.stack.model.script({ chunks: ["Looking."], ...LOOKUP, holdAfter: 1, release }, close(7), {
      chunks: ["Left open."],
    });
    await say(page, "Find the outage");
    await textOf(answer(page)).toBe("Looking.");
    await composer(page).fill("Close it too");
    await button(page, "Steer").click();
    await textOf(messages(page)).toMatch(/Close it too\s+Waits for the agent's next step/);
    await audit(page, "chat-steering");
    open();
    await shown(button(page, "Approve"));
    await textOf(messages(page)).toMatch(/tickets_lookup.*Close it too\s+Read by the agent/s);
    expect(world.stack.model.requests[1].messages.at(-1).text).toContain("Close it too");

    await say(page, "No, wait");
    await textOf(dialog(page)).toContain("tickets_close will not run");
    await audit(page, "chat-abandon");
    await submit(page, "Cancel");
    await shown(button(page, "Approve"));
    await button(page, "Send").click();
    await submit(page, "Send anyway");
    await textOf(messages(page)).toMatch(/tickets_close.*Not run.*No, wait.*Left open/s);
    expect(world.mcp.calls.map(({ name }) => name)).toEqual(["lookup"]);
  });

  test("a draft keeps its files over leaving and a reload, and names one that was too large to keep", async () => {
    const { page } = await openChat();
    await composer(page).fill("Read these");
    await attach(page, textFile("small.txt", "little"), textFile("large.txt", "x".repeat(3.1 * 2 ** 20)));
    await shown(button(page, "Preview large.txt"));
    await link(page, "Agents").click();
    await gone(composer(page));
    await page.goBack();
    await shown(button(page, "Preview large.txt"));
    await page.reload();
    await shown(page.getByText("Attach it again"));
    expect(await button(page, "Send").isDisabled()).toBe(true);
    await attach(page, textFile("large.txt", "shorter now"));
    await gone(page.getByText("Attach it again"));
    world.stack.model.script({ chunks: ["Read."] });
    await button(page, "Send").click();
    await textOf(answer(page)).toBe("Read.");
    expect(world.stack.model.requests[0].messages[0].text).toMatch(/Read these.*little.*shorter now/s);
    await link(page, "New chat").click();
    await shown(page.getByRole("heading", { name: "Start a chat" }));
    await gone(page.getByRole("list", { name: "Files to send" }));
  });

  test("files are dropped anywhere, sent without text, previewed and downloaded, and a refused one says why", async () => {
    const { page } = await openChat();
    world.stack.model.script({ chunks: ["A dot."] });
    await shown(composer(page));
    await drop(page, ".sidebar", { name: "dot.png", type: "image/png", base64: PICTURE });
    await drop(page, "h1", { name: "notes.txt", type: "text/plain", base64: btoa("<b>Notes</b>") });
    await drop(page, "h1", { name: "all.zip", type: "application/zip", base64: btoa("PK") });
    await shown(button(page, "Remove all.zip"));
    await audit(page, "chat-draft-files");
    await button(page, "Send").click();
    await textOf(answer(page)).toBe("A dot.");
    await textOf(page.getByRole("heading", { level: 1 })).toBe("dot.png, notes.txt, all.zip");
    await textOf(page.locator(".message")).toMatch(/^dot\.png\s+notes\.txt\s+all\.zip\s+Not read: its file type[^[]*$/);
    await audit(page, "chat-attachments");

    await button(page, "Preview dot.png").click();
    await expect.poll(() => page.getByAltText("dot.png").evaluate((image) => image.naturalWidth)).toBe(1);
    await page.keyboard.press("Escape");
    await button(page, "Preview notes.txt").click();
    await textOf(dialog(page)).toContain("<b>Notes</b>");
    await audit(page, "chat-preview");
    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
    expect(download.suggestedFilename()).toBe("notes.txt");
    expect((await (await download.createReadStream()).toArray()).join("")).toBe("<b>Notes</b>");
  });

  test("a deleted chat takes no message: after Back, by its address, or in a tab that has not heard", async () => {
    const { page, api, agent_id } = await openChat();
    const isGone = () => shown(page.getByText("This does not exist"));
    world.stack.model.reply = { chunks: ["Hi."] };
    await say(page, "First");
    await shown(link(page, "Timeline"));
    await chooseAction(page, "Delete");
    await submit(page, "Delete");
    await page.goBack();
    await isGone();
    await page.goto(`${page.url()}?agent=${agent_id}`);
    await isGone();
    await gone(composer(page));

    await page.goto(`?agent=${agent_id}`);
    await say(page, "Second");
    await shown(link(page, "Timeline"));
    await data(remove(api, `${CONVERSATIONS}/${page.url().split("/").at(-1)}`));
    await say(page, "A long thought");
    await isGone();
    await textOf(page.getByRole("main")).toMatch(/Your unsent message\s+A long thought/);
    expect(world.stack.model.requests).toHaveLength(2);
  });
});
