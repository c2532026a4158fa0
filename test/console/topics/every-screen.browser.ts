// Goes through screens.ts: no button is unknown, none acts twice, and no form loses what was typed.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { HARMLESS, SCREENS } from "../screens.ts";
import { dialog, doubleClick } from "../support.ts";
import { control, describeScreens, topmost, visit, watchChanges } from "../visit.ts";

const SOURCE = join(import.meta.dirname, "../../../console/src");

const captures = (file, pattern) =>
  [...readFileSync(join(SOURCE, file), "utf8").matchAll(pattern)].map(([, text]) => text);

/** Leaves out a button that folds something or opens a menu. */
async function buttonsOf(page) {
  const within = await topmost(page);
  const buttons = within.getByRole("button").or(within.getByRole("menuitem"));
  return buttons
    .and(page.locator(":not([aria-expanded], [aria-haspopup])"))
    .evaluateAll((acting) => acting.map((one) => one.ariaLabel ?? one.textContent.trim()));
}

/** The buttons that lead to a screen of this page. `visit` checks that they store nothing. */
const openersOn = (route) =>
  Object.values(SCREENS).flatMap((screen) => (screen.route === route && !screen.pressSends && screen.press?.[0]) || []);

async function expectAllKnown({ route, changes = {}, harmless = [] }, { page, named }) {
  const known = [...Object.keys(changes), ...harmless, ...openersOn(route)].map(named);
  const unknown = (await buttonsOf(page)).filter(
    (name) => !known.includes(name) && !HARMLESS.some((one) => one.test(name)),
  );
  expect.soft(unknown, "Buttons that test/console/screens.ts does not know").toEqual([]);
}

async function expectOneAction({ page, named, settled }, { retries }, name, requests) {
  const sent = watchChanges(page);
  const reached = [];
  await page.exposeFunction("noteClick", (text) => reached.push(text));
  await page.evaluate(() =>
    document.addEventListener(
      "click",
      ({ target }) => target.closest("button, a") && noteClick(target.textContent),
      true,
    ),
  );
  await doubleClick(control(await topmost(page), named(name)));
  await expect.poll(() => sent.length).toBeGreaterThanOrEqual(requests.length);
  await settled();
  expect(
    sent.filter((request) => request !== retries),
    name,
  ).toEqual(requests.map((start) => expect.stringContaining(start)));
  expect(reached, name).toHaveLength(1);
}

const TYPED = ":is(textarea, input:not([type=hidden], [type=search], [type=file], [type=checkbox], [type=radio]))";

/** What a form holds: each field's label and value, and the items of its lists. */
const valuesIn = (within) =>
  within
    .locator("input:not([type=file], [type=search]), textarea, select")
    .evaluateAll((inputs) =>
      inputs
        .filter((input) => !input.closest("[aria-hidden=true]"))
        .map((input) => [
          input.labels?.[0]?.textContent.replace(" *", "") ?? input.ariaLabel,
          ["checkbox", "radio"].includes(input.type) ? input.checked : input.value,
        ]),
    );

const fieldsIn = (within) => within.locator(`${TYPED}:enabled:not([readonly]):visible`).all();

const formsSeen = new Set();

/** Many screens show one form, such as a chat's message box, and it is reloaded on the first of them. */
async function hasNewForm({ route }, { page }) {
  const within = await topmost(page);
  const labels = (await valuesIn(within)).map(([label]) => label);
  const form = JSON.stringify([route, await dialog(page).getByRole("heading").allInnerTexts(), labels]);
  if (formsSeen.has(form) || (await fieldsIn(within)).length === 0) return false;
  formsSeen.add(form);
  return true;
}

async function typeEverywhere(within) {
  for (const [at, input] of (await fieldsIn(within)).entries()) {
    const isNumber = await input.evaluate(
      ({ type, inputMode }) => type === "number" || /decimal|numeric/.test(inputMode),
    );
    await input.fill(isNumber ? "1" : `half-${at}`);
    await input.blur();
  }
}

async function expectFormKept({ page, settled, pressAll }, screen) {
  const wasInDialog = (await dialog(page).count()) > 0;
  await typeEverywhere(await topmost(page));
  await settled();
  const typed = await valuesIn(await topmost(page));
  const secrets = typed.filter(([label]) => screen.secrets?.includes(label));
  const stored = await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]));
  for (const [, secret] of secrets) expect(stored).not.toContain(secret);

  await page.reload();
  await settled();
  if (wasInDialog && (await dialog(page).count()) === 0) await pressAll();
  const kept = typed.map((pair) => (secrets.includes(pair) ? [pair[0], expect.any(String)] : pair));
  await expect.poll(async () => valuesIn(await topmost(page)), { timeout: 5000 }).toEqual(kept);
}

describeScreens("every screen", () => {
  test("every page, and the action of every dialog, is among the screens", () => {
    const screens = Object.values(SCREENS);
    const routes = captures("routes.tsx", /page\(\s*"([^"]+)"/g);
    const files = readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith(".tsx"));
    const actions = files.flatMap((file) => captures(file, /\saction(?:=|: )"([A-Z][^"]+)"/g));
    expect([routes, actions]).toEqual([expect.arrayContaining(["skills"]), expect.arrayContaining(["Create"])]);
    expect(routes.filter((route) => !screens.some((screen) => screen.route === route))).toEqual([]);
    expect(actions.filter((action) => !screens.some(({ changes }) => changes?.[action]))).toEqual([]);
  });

  test("a button that one screen leaves to another is tried there", () => {
    const all = Object.values(SCREENS).flatMap(({ changes = {} }) => Object.entries(changes));
    const untried = all.filter(([name]) => !all.some(([other, requests]) => other === name && requests !== null));
    expect(untried).toEqual([]);
  });

  test.for(Object.entries(SCREENS))(
    "%s: a double click acts once, and a reload keeps a half-filled form",
    async ([, screen]) => {
      const checks = Object.entries(screen.changes ?? {})
        .filter(([, requests]) => requests !== null)
        .map(
          ([name, requests]) =>
            (visited) =>
              expectOneAction(visited, screen, name, [requests].flat()),
        );
      const first = await visit(screen);
      await expectAllKnown(screen, first);
      if (await hasNewForm(screen, first)) checks.push((visited) => expectFormKept(visited, screen));
      // Each check changes the screen, so the next one needs it afresh. Visits are most of this file's time.
      for (const [at, check] of checks.entries()) await check(at === 0 ? first : await visit(screen));
    },
  );
});
