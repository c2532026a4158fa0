import { expect, test } from "vitest";
import { AGENTS, data, draft } from "../../console-api/support.ts";
import { audit, button, describeConsole, field, say, shown, signIn, world } from "../support.ts";

describeConsole("typed output", () => {
  test("a schema is typed in the editor, its faults are told, and the chat shows the value", async () => {
    const { page, api } = await signIn();
    const { _id } = await data(api.post(AGENTS, draft({ harness: { id: "native" } })));
    await page.goto(`agents/${_id}?step=instructions`);
    await field(page, "JSON Schema").fill('{"type": ');
    await shown(page.getByText("This is not a JSON object."));
    await field(page, "JSON Schema").fill('{"requird": ["cause"]}');
    await shown(page.getByText('Did you mean "required"?').first());
    await audit(page, "output-schema");
    await field(page, "JSON Schema").fill('{"required": ["cause"]}');
    await button(page, "Save").click();
    const stored = () => world.stack.store.collection("dynamic_agents").get(_id);
    await expect.poll(async () => (await stored()).output_schema).toEqual({ required: ["cause"] });

    world.stack.model.script({ chunks: ['{"cause":"disk"}'] });
    await page.goto(`?agent=${_id}`);
    await say(page, "Why?");
    await shown(page.getByText('"cause": "disk"'));
    await audit(page, "typed-answer");
  });
});
