// The agent editor says what a save will do, and to whom, before it happens.
import { expect, test } from "vitest";
import { harness as defineHarness } from "../../agents/support.ts";
import { AGENTS, data, draft, runTurn } from "../../console-api/support.ts";
import { uniqueId } from "../../support/stack.ts";
import { harness, openEditor, save, step, summary } from "../editor-support.ts";
import {
  audit,
  button,
  describeConsole,
  dialog,
  field,
  gone,
  link,
  say,
  shown,
  signIn,
  submit,
  textOf,
  world,
} from "../support.ts";

describeConsole("what the editor says", () => {
  test("approval of every built-in tool stops write_file, and a row says which tools are free of it", async () => {
    const interrupt_on = { builtin: { ls: false } };
    const { page, saveElsewhere } = await openEditor({ harness: { id: "native" }, interrupt_on });
    await step(page, "Advanced");
    await shown(page.getByText("Runs without asking"));
    await button(page, "Require approval").click();
    await shown(page.getByText("Still asks, by the later rule"));
    await save(page, 2);
    await saveElsewhere({ interrupt_on: { builtin: { "*": true, read_file: false } } });
    await page.reload();
    await shown(page.getByText("Except read_file"));

    world.stack.model.script({ calls: [{ name: "write_file", args: { file_path: "/a", content: "a" } }] });
    await link(page, "Chat").last().click();
    await say(page, "Write it");
    await shown(button(page, "Approve"));
  });

  test("Teams needs a team, and an admin is offered one that they are not in", async () => {
    const team = uniqueId("sales");
    const member = await signIn({ groups: [team] });
    const { page, id, stored } = await openEditor({}, { admin: true });
    await field(page, "Visibility").selectOption("team");
    await button(page, "Save").press("Enter");
    await textOf(page.getByRole("group", { name: "Access" })).toContain("Choose a team");
    await audit(page, "editor-no-team");
    expect((await stored()).version).toBe(1);

    await field(page, "Shared with").click();
    await page.getByRole("listbox").getByRole("option", { name: team }).click();
    await page.keyboard.press("Escape");
    await save(page, 2);
    expect(await stored()).toMatchObject({ visibility: "team", shared_with_teams: [team] });

    await member.page.goto(`agents/${id}`);
    await textOf(summary(member.page)).toContain("You can read this agent");
    await gone(button(member.page, "Versions"));
    expect((await member.page.request.get(`${AGENTS}/agents/${id}/versions`)).status()).toBe(403);
  });

  test("sharing an agent with a private skill and subagent asks first", async () => {
    const { page, api, stored, saveElsewhere } = await openEditor({}, { groups: ["ops"] });
    const skill = await data(api.post("/api/skills", { name: "Triage" }));
    const child = await data(api.post(AGENTS, draft()));
    await saveElsewhere({ skills: [skill.id], subagents: [{ agent_id: child._id, name: "child", description: "" }] });
    await page.reload();
    await field(page, "Owner team").selectOption("ops");
    await button(page, "Save").click();
    await textOf(dialog(page)).toContain('Skill "Triage" is not shared with ops');
    await textOf(dialog(page)).toContain(`Subagent "${child.name}" is not shared with ops`);
    await audit(page, "editor-unshared");
    expect((await stored()).visibility).toBe("private");
    await submit(page, "Save anyway");
    await textOf(summary(page)).toContain("Saved as version 3 · 2 warnings");

    await field(page, "Description").fill("It does not ask again");
    await save(page, 4);
  });

  test("a switch says that the model changes, and what its fixes take from pinned chats", async () => {
    const lacking = { level: "unsupported", explanation: "It cannot." };
    const capabilities = { "tool.mcp": lacking, "middleware.portable": lacking };
    const calling = (model) => ({ providers: ["openai"], profiles: { default: { model } } });
    world.replica.engine.harnesses.add(defineHarness("full", calling("large")));
    world.replica.engine.harnesses.add(defineHarness("bare", { ...calling("small"), capabilities }));
    const { page, api, id } = await openEditor({
      harness: { id: "full" },
      model: { id: "", provider: "" },
      allowed_tools: { tickets: true },
      features: { middleware: [{ type: "pii", params: { pii_type: "email" } }] },
    });
    await runTurn(api, { agent_id: id, conversation_id: uniqueId("chat"), message: "Hello" });

    await harness(page, "bare").click();
    await textOf(dialog(page).getByRole("list", { name: "Changed" })).toBe(
      "Model: from large (openai) to small (openai)",
    );
    expect((await dialog(page).getByRole("list", { name: "Kept" }).allInnerTexts()).join()).not.toContain("Model");
    await audit(page, "editor-switch-model");
    await button(page, "Apply safe fixes").click();
    const losses = /they too lose MCP tools, .*the pii rule for 'email'/;
    await textOf(dialog(page)).toMatch(losses);
    await audit(page, "editor-fixes");
    await submit(page, "Make 2 changes");
    await textOf(page.locator("[data-field='harness.conversation_policy']")).toMatch(losses);
    await page.getByRole("checkbox", { name: "stay pinned" }).check();
    await audit(page, "editor-pinned");
    await save(page, 2);
  });

  test("names that give one id both work, a second clone too, and a duplicate is marked on Name", async () => {
    const { page, api, id, name: user } = await openEditor({ name: "C++ helper" });
    await data(api.post(AGENTS, draft({ name: "Поддержка AI" })));
    for (const name of [undefined, undefined, "C# helper", "Продажи AI"]) {
      await page.goto(`new-agent?from=${id}`);
      if (name) await field(page, "Name").fill(name);
      await save(page, 1);
      await page.waitForURL("**/agents/*");
    }
    const { items } = await data(api.get(AGENTS));
    expect(items.map(({ name }) => name)).toEqual(
      expect.arrayContaining(["C++ helper", "C++ helper (New)", "C++ helper (New 2)", "C# helper", "Продажи AI"]),
    );
    await button(page, "Versions").click();
    await textOf(field(page, "From")).toMatch(new RegExp(`· ${user}$`));

    await page.goto(`new-agent?from=${id}`);
    await field(page, "Name").fill("Taken meanwhile");
    await textOf(summary(page)).toContain("Ready to save");
    await data(api.post(AGENTS, draft({ name: "taken meanwhile" })));
    await button(page, "Save").click();
    await expect.poll(() => field(page, "Name").getAttribute("aria-invalid")).toBe("true");
    await textOf(page.locator("[data-field=name]")).toContain("Another agent has this name.");
    await audit(page, "editor-name-taken");
  });

  test("memory with no kinds and a fallback with no model are flagged, and a subagent's name reaches the model", async () => {
    const { agent_id } = await world.stack.addAgent({ name: "Researcher" });
    const { page, api, id } = await openEditor({ memory: { enabled: true } });
    await step(page, "Advanced");
    await page.getByRole("checkbox", { name: "Semantic" }).uncheck();
    await field(page, "Add middleware").selectOption("model_fallback");
    await field(page, "Tool calls").fill("5000");
    await textOf(page.getByRole("group", { name: "Memory" })).toContain("remembers nothing");
    await textOf(summary(page)).toContain("Model Fallback does nothing until");
    await textOf(summary(page)).toContain("The most is 1000.");
    await page.getByRole("group", { name: "Overrides" }).scrollIntoViewIfNeeded();
    await audit(page, "editor-idle");

    await field(page, "Tool calls").fill("");
    await field(page, "Add a subagent").fill("Resear");
    await page.getByRole("option", { name: "Researcher" }).click();
    await field(page, "Name").fill("the librarian");
    await save(page, 2);
    await runTurn(api, { agent_id: id, conversation_id: uniqueId("chat"), message: "Hello" });
    expect(world.stack.model.requests[0].system).toMatch(new RegExp(`- ${agent_id}:.*"the librarian"`));
  });
});
