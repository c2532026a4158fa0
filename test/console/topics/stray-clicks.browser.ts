import { expect, test } from "vitest";
import { data } from "../../console-api/support.ts";
import { button, describeConsole, dialog, field, gone, shown, signIn } from "../support.ts";

/** Adds a button, waits for it to be painted, and says whether a click at its centre would reach it. */
const addButton = (page, left) =>
  page.evaluate(async (left) => {
    const added = Object.assign(document.createElement("button"), { textContent: "Late" });
    added.style.cssText = `position: fixed; top: 500px; left: ${left}px; width: 80px; height: 40px`;
    added.onclick = () => added.append("!");
    document.body.append(added);
    await Promise.resolve();
    await new Promise(requestAnimationFrame);
    return document.elementFromPoint(left + 40, 520) === added;
  }, left);

describeConsole("stray clicks", () => {
  test("Create makes one key, for a double click and for a form that is submitted twice", async () => {
    const { page, api } = await signIn();
    await page.goto("api-keys");
    const twice = {
      Clicked: () => button(page, "Create").dblclick(),
      Submitted: () => page.locator("form").evaluate((form) => [form.requestSubmit(), form.requestSubmit()]),
    };
    for (const [name, create] of Object.entries(twice)) {
      await button(page, "New API key").click();
      await field(page, "Name").fill(name);
      await create();
      await gone(dialog(page));
      await shown(button(page, `Revoke ${name}`));
    }
    expect(await data(api.get("/api/auth/api-keys"))).toHaveLength(2);
  });

  test("Save takes a slow click while a tag is still being typed, though the tag then moves it", async () => {
    const { page, api } = await signIn();
    const hosts = ["first", "second"].map((name) => `${name}-of-two-hosts-that-need-a-line-each.example.com`);
    await page.goto("secrets");
    await button(page, "New secret").click();
    await field(page, "Name").fill("pay");
    await field(page, "Value").fill("dummy-value");
    await field(page, "Only for these hosts").fill(hosts[0]);
    await page.keyboard.press("Enter");
    await page.keyboard.type(hosts[1]);
    // Its top edge, which the smallest shift takes from under the pointer.
    await button(page, "Save").click({ position: { x: 20, y: 2 }, delay: 100 });
    await gone(dialog(page));
    expect((await data(api.get("/api/secrets"))).items).toMatchObject([{ name: "pay", hosts }]);
  });

  test("a button that comes under the pointer, or comes unasked, takes a key at once and a click later", async () => {
    const { page } = await signIn();
    await page.clock.setFixedTime(Date.now());
    await page.goto("api-keys");
    await shown(page.getByText("No API keys"));
    await page.mouse.move(640, 520);
    await page.keyboard.press("Shift");
    expect(await addButton(page, 600)).toBe(false);
    await button(page, "Late").press("Enter");
    await button(page, "Late!").click();
    await shown(button(page, "Late!!"));

    await page.clock.runFor(2000);
    expect(await addButton(page, 800)).toBe(false);
  });
});
