// One browser and one engine for each file of console tests. Each test has a user of its own.
import { join } from "node:path";
import axe from "axe-core";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from "vitest";
import { CHROMIUM, launchBrowser, signInLink } from "../support/browser.mjs";
import { startMcpServer } from "../support/mcp-server.ts";
import { describeWith } from "../support/requirements.ts";
import { startStack, uniqueId } from "../support/stack.ts";

const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 375, height: 720 };

const object = (properties) => ({ type: "object", properties });
const TOOLS = [
  {
    name: "lookup",
    description: "Finds a ticket.",
    inputSchema: object({ text: { type: "string" } }),
    run: ({ text }) => `Found ${text}`,
  },
  {
    name: "close",
    description: "Closes a ticket.",
    inputSchema: object({ id: { type: "integer" } }),
    run: ({ id }) => `Closed ${id}`,
  },
];
/** For an agent that can look tickets up freely, and must ask before it closes one. */
export const TICKETS = { allowed_tools: { tickets: true }, interrupt_on: { tickets: { close: true } } };

export const world = { stack: undefined, replica: undefined, browser: undefined, mcp: undefined };

/** A suite with a browser and an engine of its own, in `world`. `env` has further settings for the engine. */
export function describeConsole(name, suite, env = {}) {
  describeWith(CHROMIUM, "Chromium is not on PATH. `npx playwright-core install chromium` gets one.")(name, () => {
    startWorld(env);
    suite();
  });
}

function startWorld(env) {
  beforeAll(async () => {
    [world.stack, world.browser, world.mcp] = await Promise.all([
      startStack({ HARNESS_ENGINE_SECRET: "k".repeat(32), HARNESS_ENGINE_ADMIN_GROUPS: "admins", ...env }),
      launchBrowser(),
      startMcpServer(TOOLS),
    ]);
    world.replica = await world.stack.start();
    await world.stack.addServer("tickets", world.mcp.url, { name: "Tickets", visibility: "global" });
  });
  beforeEach(() => {
    world.stack.model.reset();
    world.mcp.calls.length = 0;
  });
  afterAll(async () => {
    await world.browser?.close();
    await world.stack?.close();
    await world.mcp?.close();
  });
}

/** A page that fails its test if a script throws, the security policy blocks something, or another origin is called. */
export async function newPage(origin = world.replica.url, issuer = origin) {
  const context = await world.browser.newContext({
    viewport: DESKTOP,
    reducedMotion: "reduce",
    baseURL: `${origin}/console/`,
  });
  context.setDefaultTimeout(30_000);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on(
    "request",
    (request) =>
      [origin, issuer].some((own) => request.url().includes(own)) || faults.push(`Requested ${request.url()}`),
  );
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") console.error(await page.locator("body").ariaSnapshot());
    await context.close();
    expect(faults).toEqual([]);
  });
  return page;
}

/** `api` calls the engine as the same user. `issuer` is another origin that the page may visit. */
export async function signIn({ name = uniqueId("user"), issuer = undefined, ...rights } = {}) {
  const { engine, url, as } = world.replica;
  const page = await newPage(url, issuer);
  await page.request.get(await signInLink(engine, url, name, rights));
  return { page, name, api: as(name.toLowerCase()) };
}

/** Signs a new user in, at a new chat with a new agent. */
export async function openChat(fields = {}, rights = {}) {
  const [user, { agent_id }] = await Promise.all([signIn(rights), world.stack.addAgent(fields)]);
  await user.page.goto(`?agent=${agent_id}`);
  return { ...user, agent_id };
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const link = (within, name) => within.getByRole("link", { name, exact: true });
export const field = (within, name) =>
  within.getByLabel(new RegExp(`^${name}( \\*)?$`)).and(within.locator(":is(input, textarea, select)"));
export const dialog = (page) => page.getByRole("dialog");
export const messages = (page) => page.getByRole("region", { name: "Messages" });
export const textOf = (locator) => expect.poll(() => locator.innerText());
export const shown = (locator) =>
  expect.poll(() => locator.first().isVisible(), { message: String(locator) }).toBe(true);
export const gone = (locator) => expect.poll(() => locator.count(), { message: String(locator) }).toBe(0);

export async function submit(page, action = "Save") {
  await button(dialog(page), action).click();
  await gone(dialog(page));
}

/** As a hand does it: the second click goes to the same spot a moment later, whatever is there by then. */
export async function doubleClick(control, gapMilliseconds = 150) {
  const { mouse } = control.page();
  await control.click();
  await control.page().waitForTimeout(gapMilliseconds);
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}

export async function say(page, text) {
  await field(page, "Message").fill(text);
  await button(page, "Send").click();
}

/**
 * Checks the page with axe, and that nothing sticks out of it: light on a desktop, then dark on a phone.
 * With `CONSOLE_PICTURES` set to a folder, it also saves what it saw.
 */
export async function audit(page, name) {
  await gone(page.locator("[aria-busy=true]"));
  await page.evaluate(`window.axe || (() => { ${axe.source} })()`);
  for (const [viewport, colorScheme] of [
    [DESKTOP, "light"],
    [PHONE, "dark"],
  ]) {
    await look(page, viewport, colorScheme);
    const pictures = process.env.CONSOLE_PICTURES;
    if (pictures) await page.screenshot({ path: join(pictures, `${name}-${viewport.width}.png`) });
    const faults = await page.evaluate(async () => {
      const { violations } = await window.axe.run({ preload: false, resultTypes: ["violations"] });
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      const wide = [...document.querySelectorAll("html, main, .transcript, [role=dialog]")].filter(
        (box) => box.scrollWidth > box.clientWidth,
      );
      return [
        ...serious.flatMap(({ id, nodes }) =>
          nodes.map((node) => `${id}: ${node.html.slice(0, 200)} ${node.failureSummary}`),
        ),
        ...wide.map((box) => `${box.tagName} scrolls sideways`),
      ];
    });
    expect.soft(faults, `${name}, ${colorScheme}`).toEqual([]);
  }
  await look(page, DESKTOP, "light");
}

async function look(page, viewport, colorScheme) {
  await Promise.all([page.setViewportSize(viewport), page.emulateMedia({ colorScheme })]);
  await page.locator(`html[data-mantine-color-scheme=${colorScheme}]`).waitFor({ state: "attached" });
  await gone(page.locator(viewport === PHONE ? ".shell[data-wide]" : ".shell:not([data-wide])"));
  await gone(page.locator("[aria-busy=true]"));
  await page.evaluate(() =>
    Promise.allSettled(
      document
        .getAnimations()
        .filter((one) => one instanceof CSSTransition)
        .map((one) => one.finished),
    ),
  );
}
