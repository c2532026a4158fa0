import { expect, onTestFinished, test } from "vitest";
import { signInLink } from "../../support/browser.mjs";
import { freePort } from "../../support/free-port.mjs";
import { startStack } from "../../support/stack.ts";
import { answer, gate, LOOKUP } from "../chat-support.ts";
import {
  audit,
  button,
  describeConsole,
  gone,
  link,
  messages,
  newPage,
  openChat,
  say,
  shown,
  TICKETS,
  textOf,
  world,
} from "../support.ts";

describeConsole("a chat that fails", () => {
  test("a provider's 429 and 500 show as they are retried, and so does its silence", async () => {
    const { page } = await openChat();
    await page.clock.install();
    const [second, third] = [gate(), gate()];
    const replies = [
      () => ({ status: 429, error: "Slow down" }),
      () => second.release.then(() => ({ status: 500, error: "Oops" })),
      () => third.release.then(() => ({ chunks: ["At last."] })),
    ];
    world.stack.model.reply = () => replies.shift()();
    await say(page, "Hello");
    await textOf(messages(page)).toMatch(/rate limit.*attempt 2 of 6/s);
    await audit(page, "chat-retrying");
    second.open();
    await textOf(messages(page)).toMatch(/No answer came.*attempt 3 of 6/s);
    await page.clock.fastForward(30_000);
    await textOf(messages(page)).toMatch(/No word from the model for 3\d s/);
    third.open();
    await textOf(answer(page)).toBe("At last.");
    await gone(page.getByText("Trying again"));
  });

  test("a provider's 401 is named, and Try again finishes the turn without repeating its call", async () => {
    const { page } = await openChat(TICKETS);
    world.stack.model.script(LOOKUP, { status: 401, error: "Bad key" }, { chunks: ["Found it."] });
    await say(page, "Look it up");
    await textOf(messages(page).getByRole("note")).toContain("refused the key");
    await audit(page, "chat-failed");
    await button(page, "Try again").click();
    await textOf(answer(page)).toBe("Found it.");
    await gone(messages(page).getByRole("note"));
    expect(world.mcp.calls).toHaveLength(1);
  });

  test("after a cut of several minutes the answer arrives by itself", async () => {
    const { page } = await openChat();
    await page.clock.install();
    const { release, open } = gate();
    world.stack.model.script({ chunks: ["Begun", " and done."], holdAfter: 1, release });
    await page.route("**/events/stream*", (route) => route.abort());
    await say(page, "Work");
    await shown(page.getByText("The connection was lost"));
    await page.route("**/api/**", (route) => route.abort());
    open();
    // The client gives the stream up after two minutes, and the page then asks for the history.
    const asked = page.waitForEvent("requestfailed", (request) => request.url().includes("/history"));
    await page.clock.fastForward("03:00");
    await asked;
    await page.unrouteAll();
    await textOf(answer(page)).toBe("Begun and done.");
    await shown(link(page, "Timeline"));
    await gone(page.getByText("The connection was lost"));
  });

  test.each([
    ["is handed over", "0"],
    ["ends while the engine drains", "60"],
  ])("after a restart the chat moves on by itself, if the answer %s", async (_, drainSeconds) => {
    const stack = await startStack();
    onTestFinished(() => stack.close());
    const PORT = String(await freePort());
    const draining = { PORT, HARNESS_ENGINE_DRAIN_SECONDS: drainSeconds };
    const [{ agent_id }, first] = await Promise.all([stack.addAgent(), stack.start(draining)]);
    const page = await newPage(first.url);
    await page.request.get(await signInLink(first.engine, first.url, "Ann"));
    const { release, open } = gate();
    stack.model.script({ chunks: ["Begun", " and done."], holdAfter: 1, release }, { chunks: [" and done."] });
    await page.goto(`?agent=${agent_id}`);
    await say(page, "Work");
    await textOf(answer(page)).toBe("Begun");
    const stopped = first.stop();
    if (drainSeconds !== "0") open();
    await stopped;
    await stack.start({ PORT });
    await textOf(answer(page)).toBe("Begun and done.");
    await shown(link(page, "Timeline"));
    await gone(button(page, "Stop"));
    await gone(page.getByText("The connection was lost"));
  });
});
