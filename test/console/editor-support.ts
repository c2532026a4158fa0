import { AGENTS, data, draft, put } from "../console-api/support.ts";
import { button, signIn, textOf } from "./support.ts";

export const VALIDATE = "**/harnesses/validate";

export const summary = (page) => page.getByRole("region", { name: "Summary" });
export const step = (page, name) => page.getByRole("tab", { name }).click();
export const harness = (page, name) => page.getByRole("radio", { name });

/** Signs a new user in, at an agent of their own. `saveElsewhere` edits it as a second editor would. */
export async function openEditor(fields = {}, rights = {}) {
  const user = await signIn(rights);
  const { _id: id } = await data(user.api.post(AGENTS, draft(fields)));
  await user.page.goto(`agents/${id}`);
  await summary(user.page).waitFor();
  return {
    ...user,
    id,
    stored: () => data(user.api.get(`${AGENTS}/agents/${id}`)),
    saveElsewhere: (changes) => data(put(user.api, `${AGENTS}?id=${id}`, changes)),
  };
}

export async function save(page, version) {
  await button(page, "Save").click();
  await textOf(summary(page)).toContain(`Saved as version ${version}`);
}
