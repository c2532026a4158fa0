import { button, field, messages, TICKETS } from "./support.ts";

export const call = (name, args) => ({ name, args });
export const close = (id) => ({ calls: [call("tickets_close", { id })] });
export const LOOKUP = { calls: [call("tickets_lookup", { text: "outage" })] };
export const reply = (text) => ({ chunks: [text] });
export const answer = (page) => messages(page).locator(".markdown").last();
export const composer = (page) => field(page, "Message");
export const WITH_FORMS = { ...TICKETS, builtin_tools: { request_user_input: { enabled: true } } };

/** `release` is for a scripted reply, which then waits until `open` is called. */
export function gate() {
  let open;
  const release = new Promise((resolve) => {
    open = resolve;
  });
  return { release, open };
}

export async function chooseAction(page, name) {
  await button(page, "Conversation actions").click();
  await page.getByRole("menuitem", { name }).click();
}

export const textFile = (name, text) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
export const attach = (page, ...files) => page.locator("[type=file]").setInputFiles(files);

/** The same user at the same address. It learns nothing of what the first tab does. */
export async function secondTab(page) {
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  return tab;
}
