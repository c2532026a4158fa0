import { expect, test } from "vitest";
import { AGENTS, data, draft } from "../../console-api/support.ts";
import { turn } from "../../spend/support.ts";
import { audit, button, describeConsole, dialog, field, shown, signIn, world } from "../support.ts";

describeConsole("evaluation", () => {
  test("a draft is tried beside the live version, and the grid shows both runs", async () => {
    const { page, api } = await signIn();
    const { _id } = await data(api.post(AGENTS, draft({ system_prompt: "Be brief.", harness: { id: "native" } })));
    world.stack.model.reply = ({ system }) => ({ chunks: [`Told: ${system.split("\n")[0]}`] });
    async function expectBothAnswers() {
      await shown(page.getByRole("group", { name: "First run" }).getByText("Told: Be brief."));
      await shown(page.getByRole("group", { name: "Second run" }).getByText("Told: Be thorough."));
    }
    await page.goto(`agents/${_id}?step=instructions`);
    await field(page, "System prompt").fill("Be thorough.");
    await button(page, "Try the draft").click();
    await field(dialog(page), "Message").fill("Hello");
    await button(page, "Send to both").click();
    await expectBothAnswers();
    await audit(page, "try-draft");
    expect(await data(api.get(`${AGENTS}/agents/${_id}`))).toMatchObject({ version: 1, system_prompt: "Be brief." });

    const [{ id }] = (await data(api.get("/api/evaluations"))).items;
    page.on("dialog", (leaving) => leaving.accept());
    await page.goto(`evaluations/${id}`);
    await shown(page.getByText("Draft passes as often as Live."));
    await button(page, "A message from the editor").click();
    await expectBothAnswers();
    await audit(page, "evaluation");
  });

  test("a run shows its override, and a rollback the guards that it would lift", async () => {
    const { page, api } = await signIn();
    const { _id } = await data(api.post(AGENTS, draft({ harness: { id: "native" } })));
    const config_override = { system_prompt: "Just once" };
    const { run_id } = await turn(api, { agent_id: _id, conversation_id: `${_id}-chat` }, { config_override });
    await page.goto(`runs/${run_id}`);
    await button(page, "Its request overrode the agent's settings").click();
    await shown(page.getByText("Just once"));

    await data(api.request("PUT", `${AGENTS}?id=${_id}`, { limits: { max_tool_calls: 3 } }));
    await page.goto(`agents/${_id}/releases`);
    await button(page, "Roll back: version 1").click();
    await shown(dialog(page).getByText("limits.max_tool_calls"));
  });
});
