import { expect, test } from "vitest";
import { beginConversation, runTurn } from "../../console-api/support.ts";
import { audit, button, describeConsole, field, shown, signIn, submit, world } from "../support.ts";

describeConsole("usage", () => {
  test("a turn shows its cost, the Usage page adds it up, and a budget that is set there is seen to be spent", async () => {
    const { page, api } = await signIn({ admin: true });
    const { agent_id } = await world.stack.addAgent({
      name: "Priced",
      model: { provider: "openai", id: "gpt-4o-2024-08-06" },
    });
    const { target } = await beginConversation(api, agent_id);
    world.stack.model.script({ chunks: ["Hello."] });
    await runTurn(api, { ...target, message: "Hello" });
    await page.goto(`chat/${target.conversation_id}`);
    await shown(page.getByText("5 out · $0.00007"));

    await page.goto("usage");
    await shown(page.getByRole("row", { name: "Priced 1 10 5 $0.00007" }));
    await button(page, "New budget").click();
    await field(page, "Name").fill("priced");
    await field(page, "For").selectOption("Agent");
    await field(page, "Agent's ID").fill(agent_id);
    await field(page, "US dollars").fill("0.00008");
    await audit(page, "budget-dialog");
    await submit(page);
    await shown(page.getByText("Nearly used up"));
    await audit(page, "usage");

    const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download CSV").click()]);
    expect(download.suggestedFilename()).toMatch(/^usage-by-agent-.*\.csv$/);
  });
});
