import { test } from "vitest";
import { addProgram } from "../../programs/code-support.ts";
import { SANDBOXED } from "../../programs/support.ts";
import { describeBubblewrap } from "../../sandboxes/support.ts";
import { audit, describeConsole, shown, signIn, world } from "../support.ts";

function suite() {
  test("its editor finds another user's failed run, and reads the log", async () => {
    const { page, name } = await signIn({ groups: ["admins"] });
    const editor = world.replica.as(name.toLowerCase(), { groups: ["admins"] });
    const agent = await addProgram(editor, undefined, { command: "printf 'Out of %s' luck >&2; exit 3" });
    await agent.ask("theirs", world.replica.as("someone-else"));

    await page.goto(`agents/${agent.id}?step=instructions`);
    await page.getByRole("button", { name: /^program_failed, version 1/ }).click();
    await shown(page.getByText("Out of luck"));
    await audit(page, "program-failures");
  });
}

describeBubblewrap("a program", () => describeConsole("in the console", suite, SANDBOXED));
