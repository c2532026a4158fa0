import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { control, HARMLESS, SCREENS, topmost, visit } from "../screens.ts";
import { describeConsole, doubleClick } from "../support.ts";

const SOURCE = join(import.meta.dirname, "../../../console/src");
/** These are posted, but store nothing. */
const QUESTIONS = /\/(validate|probe)$/;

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

async function expectAllKnown({ changes = {}, harmless = [] }, { page, named }) {
  const known = [...Object.keys(changes), ...harmless].map(named);
  const unknown = (await buttonsOf(page)).filter(
    (name) => !known.includes(name) && !HARMLESS.some((one) => one.test(name)),
  );
  expect.soft(unknown, "Buttons that test/console/screens.ts does not know").toEqual([]);
}

async function expectOneAction({ page, named, settled }, name, requests) {
  const sent = [];
  page.on("request", (request) => {
    const { pathname } = new URL(request.url());
    if (request.method() !== "GET" && !QUESTIONS.test(pathname)) sent.push(`${request.method()} ${pathname}`);
  });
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
  expect(sent).toEqual(requests.map((start) => expect.stringContaining(start)));
  expect(reached).toHaveLength(1);
}

describeConsole("a double click on any button", () => {
  test("every page, and the action of every dialog, is among the screens", () => {
    const screens = Object.values(SCREENS);
    const routes = captures("routes.tsx", /page\(\s*"([^"]+)"/g);
    const files = readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith(".tsx"));
    const actions = files.flatMap((file) => captures(file, /\saction(?:=|: )"([A-Z][^"]+)"/g));
    expect([routes, actions]).toEqual([expect.arrayContaining(["skills"]), expect.arrayContaining(["Create"])]);
    expect(routes.filter((route) => !screens.some((screen) => screen.route === route))).toEqual([]);
    expect(actions.filter((action) => !screens.some(({ changes }) => changes?.[action]))).toEqual([]);
  });

  for (const [title, screen] of Object.entries(SCREENS)) {
    const tried = Object.entries(screen.changes ?? {}).filter(([, requests]) => requests !== null);
    if (tried.length === 0)
      test(`${title}: its buttons are known`, async () => expectAllKnown(screen, await visit(screen)));
    for (const [name, requests] of tried) {
      test(`${title}: ${name} acts once`, async () => {
        const visited = await visit(screen);
        await expectAllKnown(screen, visited);
        await expectOneAction(visited, name, [requests].flat());
      });
    }
  }
});
