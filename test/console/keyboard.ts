import { expect } from "vitest";
import { shown } from "./support.ts";

const hasFocus = (control) => control.evaluate((node) => node === document.activeElement);

export const isFocused = (control) => expect.poll(() => hasFocus(control)).toBe(true);

/** Moves the focus to a control by pressing `key`, at most `mostPresses` times. */
export async function moveFocus(control, key, mostPresses) {
  await shown(control);
  for (let presses = 0; !(await hasFocus(control)); presses++) {
    expect(presses, `${key} does not reach ${control}`).toBeLessThan(mostPresses);
    await control.page().keyboard.press(key);
  }
}
