// Brings a browser to one of the screens in screens.ts.
import { beforeAll, expect } from "vitest";
import { harness as defineHarness } from "../agents/support.ts";
import { SANDBOXED } from "../programs/support.ts";
import { uniqueId } from "../support/stack.ts";
import { ANSWER } from "./screens.ts";
import { describeConsole, dialog, field, gone, shown, signIn, world } from "./support.ts";

/** A suite whose engine can show every screen. */
export const describeScreens = (name, suite) =>
  describeConsole(
    name,
    () => {
      const capabilities = { "tool.mcp": { level: "unsupported", explanation: "It cannot." } };
      beforeAll(
        () => void world.replica.engine.harnesses.add(defineHarness("bare", { providers: ["openai"], capabilities })),
      );
      suite();
    },
    SANDBOXED,
  );

/** The dialog, if one is open. */
export const topmost = async (page) => ((await dialog(page).count()) > 0 ? dialog(page) : page.locator("body"));

export const control = (within, name) =>
  ["button", "menuitem", "tab", "link"]
    .map((role) => within.getByRole(role, { name, exact: role !== "tab" }))
    .reduce((one, other) => one.or(other))
    .last();

/** These are posted, but store nothing. */
const QUESTIONS = /\/(validate|probe)$/;

/** Lists the requests that store something, from now on. */
export function watchChanges(page) {
  const sent = [];
  page.on("request", (request) => {
    const { pathname } = new URL(request.url());
    if (request.method() !== "GET" && !QUESTIONS.test(pathname)) sent.push(`${request.method()} ${pathname}`);
  });
  return sent;
}

/** Gives a way to wait until the page has its answers. A run's stream may stay open. */
function watchRequests(page) {
  const pending = new Set();
  page.on("request", (request) => request.url().includes("/stream") || pending.add(request));
  for (const event of ["requestfinished", "requestfailed"]) page.on(event, (request) => pending.delete(request));
  page.on("domcontentloaded", () => pending.clear());
  return async function settled() {
    await page.locator("h1").first().waitFor();
    do {
      await world.stack.until(() => pending.size === 0);
      await gone(page.locator("[aria-busy=true]"));
      await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
    } while (pending.size > 0);
  };
}

/** Signs a new admin in, and brings them to the screen. */
export async function visit(screen) {
  const { route, query = "", make, typeFirst = {}, press = [], pressSends = [], staysOnPage, type = {}, rest } = screen;
  const name = uniqueId("thing");
  const named = (text) => text.replaceAll("NAME", name);
  const { page } = await signIn({ name: `${name}-admin`, admin: true });
  const api = world.replica.as(`${name}-admin`, { groups: ["admins"] });
  world.stack.model.reply = ANSWER;
  const id = await make?.({ api }, name);
  const settled = watchRequests(page);

  async function fill(values) {
    for (const [label, value] of Object.entries(values)) {
      const input = field(await topmost(page), label);
      await input.fill(named(value));
      await input.blur();
    }
  }
  async function pressAll() {
    const sent = watchChanges(page);
    for (const label of press) {
      await control(page, named(label)).click();
      await settled();
    }
    if (press.length > 0 && !staysOnPage) await shown(dialog(page));
    await settled();
    expect(sent, "What the buttons that lead to the screen have stored").toEqual(pressSends);
  }

  await page.goto(
    `./${named(route + query)
      .replace(":id", id)
      .replace(":trigger", "main")}`,
  );
  await settled();
  await fill(typeFirst);
  await pressAll();
  await fill(type);
  await rest?.({ page, api, id });
  await settled();
  return { page, named, settled, pressAll };
}
