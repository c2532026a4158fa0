import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { control, describeScreens, HARMLESS, SCREENS, topmost, visit, watchChanges } from "../screens.ts";
import { doubleClick } from "../support.ts";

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
  expect(sent.filter((request) => request !== retries)).toEqual(
    requests.map((start) => expect.stringContaining(start)),
  );
  expect(reached).toHaveLength(1);
}

describeScreens("a double click on any button", () => {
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

  for (const [title, screen] of Object.entries(SCREENS)) {
    const tried = Object.entries(screen.changes ?? {}).filter(([, requests]) => requests !== null);
    if (tried.length === 0)
      test(`${title}: its buttons are known`, async () => expectAllKnown(screen, await visit(screen)));
    for (const [name, requests] of tried) {
      test(`${title}: ${name} acts once`, async () => {
        const visited = await visit(screen);
        await expectAllKnown(screen, visited);
        await expectOneAction(visited, screen, name, [requests].flat());
      });
    }
  }
});
