import { expect, test } from "vitest";
import { AGENTS, data } from "../console-api/support.ts";
import { harness, openEditor, save, step, summary, VALIDATE } from "./editor-support.ts";
import { isFocused } from "./keyboard.ts";
import { audit, button, dialog, field, gone, link, messages, say, shown, signIn, textOf, world } from "./support.ts";

const CATALOG = `**${AGENTS}/harnesses`;

export function editorSuite() {
  test("an agent is created, moved to another harness, mended, saved, chatted with and approved", async () => {
    const { page, api } = await signIn();
    await page.goto("agents");
    await link(page, "New agent").click();
    await textOf(summary(page)).toContain("2 things to fix");
    await button(page, "Next").click();
    await isFocused(summary(page));
    await button(page, "Basic Info: Name").click();
    await isFocused(field(page, "Name"));
    await page.keyboard.type("Ticket desk");
    await field(page, "Model").selectOption({ label: "test-model (openai)" });
    await audit(page, "editor-basic");
    await step(page, "Instructions");
    await field(page, "System prompt").fill("Close tickets.");
    await audit(page, "editor-instructions");
    await step(page, "Tools");
    await page.getByRole("switch", { name: "Tickets" }).check();
    await button(page, "All of its tools").click();
    await page.getByRole("checkbox", { name: "lookup" }).uncheck();
    await page.getByRole("switch", { name: /^write_todos/ }).check();
    await audit(page, "editor-tools");
    await step(page, "Advanced");
    await button(page, "Require approval").click();
    await field(page, "Temperature").fill("0.5");
    await field(page, "Add middleware").selectOption("tool_call_limit");
    await page.getByRole("switch", { name: "Remember" }).check();
    await field(page, "Tool calls").fill("40");
    await audit(page, "editor-advanced");

    // Claude takes no OpenAI model. Cancel leaves the draft as it was.
    await step(page, "Basic Info");
    await harness(page, "Claude Agent SDK").click();
    await textOf(dialog(page).getByRole("list", { name: "Incompatible" })).toContain("Model");
    await textOf(dialog(page).getByRole("list", { name: "Options parked" })).toBe("temperature = 0.5");
    await audit(page, "editor-switch");
    await button(page, "Cancel").click();
    expect(await harness(page, "Native").isChecked()).toBe(true);

    await harness(page, "Claude Agent SDK").click();
    await button(page, "Review issues").click();
    await isFocused(field(page, "Model"));
    await textOf(field(page, "Model").locator(":checked")).toContain("openai, incompatible");
    await expect.poll(() => button(page, "Save").isDisabled()).toBe(true);
    await button(page, "Apply safe fixes").click();
    await textOf(dialog(page)).toContain("of anthropic-claude");
    await button(page, "Make 1 change").click();
    await save(page, 1);
    await expect.poll(() => page.url()).toContain("/agents/agent-ticket-desk");
    expect(await data(api.get(`${AGENTS}/agents/agent-ticket-desk`))).toMatchObject({
      harness: { id: "claude_agent_sdk", options: expect.toSatisfy((options) => !("temperature" in options)) },
      model: { provider: "anthropic-claude" },
      allowed_tools: { tickets: ["close"] },
      interrupt_on: { tickets: { "*": true } },
      memory: { enabled: true },
      features: {
        middleware: ["model_retry", "tool_retry", "model_call_limit", "context_editing", "tool_call_limit"].map(
          (type) => ({ type }),
        ),
      },
      limits: { max_tool_calls: 40 },
    });

    // A saved harness changes only with a confirmation.
    await page.reload();
    await harness(page, "Deep Agents").click();
    await button(page, "Switch").click();
    await textOf(summary(page)).toContain("Confirm what happens to existing conversations");
    await expect.poll(() => button(page, "Save").isDisabled()).toBe(true);
    await page.getByRole("checkbox", { name: "stay pinned" }).check();
    await save(page, 2);
    await button(page, "Versions").click();
    await textOf(dialog(page).locator("del")).toContain("claude_agent_sdk");
    await audit(page, "editor-versions");
    await page.keyboard.press("Escape");
    await isFocused(button(page, "Versions"));

    world.stack.model.script({ calls: [{ name: "tickets_close", args: { id: 7 } }] }, { chunks: ["It is closed."] });
    await link(page, "Chat").click();
    await say(page, "Close 7");
    await shown(button(page, "Approve"));
    expect(world.mcp.calls).toEqual([]);
    await button(page, "Approve").click();
    await textOf(messages(page)).toContain("It is closed.");
    expect(world.mcp.calls).toMatchObject([{ name: "close", args: { id: 7 } }]);
    const offered = world.stack.model.requests.at(-1).tools.filter((name) => !name.endsWith("_memory"));
    expect(offered).toEqual(["write_todos", "tickets_close"]);
    expect(await page.title()).toContain("Ticket desk");
  });

  test("approval of every built-in tool is one rule", async () => {
    const { page, stored } = await openEditor({});
    await step(page, "Advanced");
    await button(page, "Require approval").click();
    await shown(page.getByText("Every built-in tool"));
    await page.getByRole("checkbox", { name: "Edit", exact: true }).uncheck();
    await save(page, 2);
    const rule = { allowed_decisions: ["approve", "reject"] };
    expect((await stored()).interrupt_on.builtin).toEqual({ "*": rule });

    await button(page, "Remove the rule for Every built-in tool").click();
    await save(page, 3);
    expect((await stored()).interrupt_on).toEqual({});
  });

  test("options are parked on a switch by keyboard, and come back", async () => {
    const { page } = await openEditor({ harness: { id: "deepagents", options: { temperature: 0.2 } } });
    await harness(page, "Deep Agents").press("ArrowDown");
    await button(page, "Switch").press("Enter");
    await expect.poll(() => harness(page, "Deep Agents").isChecked()).toBe(false);
    await harness(page, "Deep Agents").click();
    await button(page, "Switch").click();
    await step(page, "Advanced");
    expect(await field(page, "Temperature").inputValue()).toBe("0.2");
    await textOf(summary(page)).toContain("Saved as version 1");
  });

  test("a workspace is checked against the harness, and the approval policy is shown and saved", async () => {
    const { page, stored } = await openEditor({ blueprint: { tools: { approval_policy: "never" } } });
    await step(page, "Advanced");
    expect(await field(page, "Besides these rules").inputValue()).toBe("never");
    await field(page, "Shell").selectOption("thread");
    // This engine has no sandbox.
    await textOf(summary(page)).toContain("'sandbox.workspace' is unavailable");
    await field(page, "Shell").selectOption("none");
    await field(page, "Besides these rules").selectOption("sensitive_only");
    await save(page, 2);
    expect(await stored()).toMatchObject({ workspace: { persistence: "none" }, approval_policy: "sensitive_only" });
  });

  test("a suggested prompt, a subagent and a team are saved, and an old version is brought back", async () => {
    const { agent_id } = await world.stack.addAgent({ name: "Researcher" });
    const { page, stored } = await openEditor({ builtin_tools: { task: { enabled: false } } }, { groups: ["ops"] });
    await field(page, "Owner team").selectOption("ops");
    await step(page, "Instructions");
    world.stack.model.script({ chunks: ["Help, briefly."] });
    await button(page, "Suggest").click();
    await button(page, "Accept").click();
    await step(page, "Advanced");
    await field(page, "Add a subagent").fill("Resear");
    await page.getByRole("option", { name: "Researcher" }).click();
    await save(page, 2);
    const team = { visibility: "team", owner_team_slug: "ops" };
    expect(await stored()).toMatchObject({ ...team, system_prompt: "Help, briefly.", subagents: [{ agent_id }] });
    expect((await stored()).builtin_tools).toEqual({ task: { enabled: true } });

    await button(page, "Versions").click();
    await button(page, "Replace the draft with version 1").click();
    await save(page, 3);
    expect(await stored()).toMatchObject({ ...team, system_prompt: "Help.", subagents: [] });
  });

  test("text that a prompt would lose is told, and kept with a click", async () => {
    const { page, stored } = await openEditor({ system_prompt: "Write {{ secrets.KEY }}." });
    await step(page, "Instructions");
    await textOf(summary(page)).toContain("which no turn can supply");
    await button(page, "Keep it as text").click();
    await save(page, 2);
    expect((await stored()).system_prompt).toBe("Write {% raw %}{{ secrets.KEY }}{% endraw %}.");
  });

  test("a report that comes late does not count for a newer draft, and leaving asks first", async () => {
    const { page } = await openEditor();
    await textOf(summary(page)).toContain("Saved as version 1");
    const held = [];
    await page.route(VALIDATE, (route) => held.push(route));
    await field(page, "Name").fill("A good name");
    await expect.poll(() => held).toHaveLength(1);
    await field(page, "Name").fill("");
    await held[0].continue();
    await expect.poll(() => held).toHaveLength(2);
    expect(await summary(page).innerText()).toContain("Checking");
    await held[1].continue();
    await textOf(summary(page)).toContain("1 thing to fix");

    await link(page, "Runs").click();
    await button(dialog(page), "Cancel").click();
    await link(page, "Runs").click();
    await button(page, "Leave").click();
    await shown(page.getByText("No runs yet"));
  });

  test("with the catalog down the agent is readable, and the draft outlives that and a failed save", async () => {
    const { page, stored } = await openEditor({ name: "Steady" });
    await page.route(CATALOG, (route) => route.fulfill({ status: 503, json: { error: "The catalog is down." } }));
    await page.reload();
    await textOf(summary(page)).toContain("The catalog is down.");
    expect(await field(page, "Name").inputValue()).toBe("Steady");
    await field(page, "Description").fill("Written in an outage");
    await expect.poll(() => button(page, "Save").isDisabled()).toBe(true);
    await audit(page, "editor-catalog-down");

    await page.unroute(CATALOG);
    await button(summary(page), "Try again").click();
    await page.route(`**${AGENTS}?id=*`, (route) => route.abort(), { times: 1 });
    await button(page, "Save").click();
    await textOf(summary(page)).toContain("Cannot reach the engine");
    await save(page, 2);
    expect((await stored()).description).toBe("Written in an outage");
  });

  test("an unknown harness is shown and never replaced, also in a clone", async () => {
    const { page } = await signIn();
    const { agent_id } = await world.stack.addAgent({ name: "Old", harness: { id: "retired", options: { depth: 3 } } });
    await page.goto(`/?tab=agents&agent=${agent_id}&step=knowledge`);
    await shown(page.getByText("no harness called “retired”"));
    expect(await field(page, "Name").isDisabled()).toBe(true);
    await gone(button(page, "Save"));

    await page.goto(`new-agent?from=${agent_id}`);
    await textOf(summary(page)).toContain("Unknown harness");
    expect(await field(page, "Name").inputValue()).toBe("Old (New)");
    await expect.poll(() => button(page, "Save").isDisabled()).toBe(true);
    await step(page, "Advanced");
    await shown(page.getByText('"depth": 3'));
  });
}
