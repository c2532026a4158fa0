import { expect, test } from "vitest";
import { describeScreens, SCREENS, topmost, visit } from "../screens.ts";
import { dialog } from "../support.ts";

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

/** Types into every field that takes text, and resolves to how many do. */
async function typeEverywhere(within) {
  const inputs = await within.locator(`${TYPED}:enabled:not([readonly]):visible`).all();
  for (const [at, input] of inputs.entries()) {
    const isNumber = await input.evaluate(
      ({ type, inputMode }) => type === "number" || /decimal|numeric/.test(inputMode),
    );
    await input.fill(isNumber ? "1" : `half-${at}`);
    await input.blur();
  }
  return inputs.length;
}

describeScreens("a reload of any form that is half filled", () => {
  test.for(Object.entries(SCREENS))("%s", async ([, screen], { skip }) => {
    const { page, settled, pressAll } = await visit(screen);
    const wasInDialog = (await dialog(page).count()) > 0;
    skip((await typeEverywhere(await topmost(page))) === 0, "It has nothing to type into.");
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
  });
});
