import { expect, onTestFinished, test } from "vitest";
import { signInLink } from "../support/browser.mjs";
import { freePort } from "../support/free-port.mjs";
import { startStack } from "../support/stack.ts";
import { answer, call, gate, WITH_FORMS } from "./chat-support.ts";
import {
  audit,
  button,
  field,
  gone,
  link,
  messages,
  newPage,
  openChat,
  say,
  shown,
  TICKETS,
  textOf,
  world,
} from "./support.ts";

export function chatSuite() {
  test("a reload mid-answer picks up where it was, and Stop keeps what was said", async () => {
    const { page } = await openChat();
    const { release, open } = gate();
    world.stack.model.script(
      { chunks: ["One ", "two ", "**three** ", "four."], holdAfter: 2, release },
      { chunks: ["Half", " more"], holdAfter: 1 },
    );
    await say(page, "Count");
    await textOf(answer(page)).toBe("One two");
    await field(page, "Message").fill("Not sent yet");
    await page.reload();
    await textOf(answer(page)).toBe("One two");
    await shown(button(page, "Stop"));
    open();
    await textOf(answer(page)).toBe("One two three four.");
    expect(await field(page, "Message").inputValue()).toBe("Not sent yet");

    await shown(button(page, "Send"));
    await field(page, "Message").press("Enter");
    await textOf(answer(page)).toBe("Half");
    await button(page, "Stop").click();
    await textOf(messages(page)).toMatch(/Half\s+Stopped/);
    expect(world.stack.model.requests).toHaveLength(2);
  });

  test("reasoning, to-dos, a subagent, files and attachments show live, after a reload and in the timeline", async () => {
    const { agent_id } = await world.stack.addAgent(TICKETS);
    const { page } = await openChat({ subagents: [{ agent_id, name: "finder", description: "Finds." }] });
    const [start, inner] = [gate(), gate()];
    const todos = [
      { content: "Find it", status: "completed" },
      { content: "Write it up", status: "in_progress" },
    ];
    world.stack.model.script(
      {
        chunks: ["Planning."],
        reasoning: ["First a plan."],
        calls: [call("write_todos", { todos })],
        holdAfter: 0,
        release: start.release,
      },
      { calls: [call("task", { subagent_type: agent_id, description: "Find the outage" })] },
      { calls: [call("tickets_lookup", { text: "outage" })] },
      { chunks: ["It is ", "ticket 7."], holdAfter: 1, release: inner.release },
      { calls: [call("write_file", { file_path: "/report.md", content: "# Ticket 7" })] },
      { chunks: ["| Ticket | State |\n|---|---|\n| 7 | open |\n\n```js\nconst open = 7;\n```"] },
    );
    await page
      .locator("[type=file]")
      .setInputFiles({ name: "notes.yaml", mimeType: "application/x-yaml", buffer: Buffer.from("région: eu") });
    await say(page, "Investigate");
    await shown(button(page, "Stop"));
    start.open();
    await textOf(page.locator(".subagent")).toMatch(/tickets_lookup\s+outage\s+Done\s+It is$/);
    inner.open();
    await shown(link(page, "Timeline"));
    expect(world.stack.model.requests[0].messages[0].text).toContain("région: eu");
    const live = await messages(page).innerText();
    expect(live).toMatch(/notes\.yaml.*Reasoning.*To-dos: 1 of 2 done.*Subagent agent.*write_file/s);

    await page.reload();
    await textOf(messages(page)).toBe(live);
    await textOf(page.locator(".hljs-keyword")).toBe("const");
    await page.getByRole("button", { name: "Subagent agent" }).click();
    await page.getByRole("button", { name: "tickets_lookup" }).click();
    await shown(page.getByText("Found outage"));
    await audit(page, "chat");
    await button(page, "Files").click();
    await textOf(page.getByRole("dialog")).toMatch(/report\.md.*# Ticket 7/s);
    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
    expect(download.suggestedFilename()).toBe("report.md");
    await page.keyboard.press("Escape");

    await link(page, "Timeline").click();
    await textOf(page.getByRole("list", { name: "Timeline" })).toMatch(
      /example-model\s+\d+ tokens in.*tickets_lookup\s+Done\s+[\d.]+ m?s/s,
    );
    await audit(page, "run");
    await link(page, "Runs").click();
    await shown(link(page.getByRole("main"), "Investigate"));
    await audit(page, "runs");
    await field(page, "Status").selectOption("failed");
    await shown(page.getByText("Nothing matches"));
  });

  test("a long id is shown whole, survives an edit of another argument, and can be typed into a form", async () => {
    const { page } = await openChat(WITH_FORMS);
    const fields = [{ field_name: "account", field_type: "number" }];
    world.stack.model.script(
      { calls: [call("tickets_close", '{"id":1311768467463790321,"note":"old"}')] },
      { calls: [call("request_user_input", { prompt: "Whose?", fields })] },
      { chunks: ["Noted."] },
    );
    await say(page, "Close it");
    await textOf(page.getByRole("group", { name: "tickets_close" }).last()).toContain('"id": 1311768467463790321');
    await button(page, "Edit").click();
    const args = field(page, "Arguments of tickets_close");
    await args.fill((await args.inputValue()).replace("old", "new"));
    await button(page, "Approve with edits").click();
    await field(page, "Account").fill("9007199254740993");
    await button(page, "Submit").click();
    await textOf(answer(page)).toBe("Noted.");
    const { messages: seen, wire } = world.stack.model.requests.at(-1);
    expect(wire.text).toContain(JSON.stringify('{"id":1311768467463790321,"note":"new"}'));
    expect(seen.at(-1).text).toBe('{"account":9007199254740993}');
  });

  test("in the inbox one call is edited and another rejected, and a form is filled in", async () => {
    const { page } = await openChat(WITH_FORMS);
    const fields = [
      { field_name: "reason", required: true },
      { field_name: "hours", field_type: "number" },
      { field_name: "notify", field_type: "multiselect", field_values: ["ops", "sales"] },
    ];
    world.stack.model.script(
      { calls: [call("tickets_close", { id: 1 }), call("tickets_close", { id: 2 })] },
      { calls: [call("request_user_input", { prompt: "Why?", fields })] },
      { chunks: ["Noted."] },
    );
    await say(page, "Close both");
    await link(page, "Approvals 1").click();
    await shown(link(page, "Open chat"));
    await button(page, "Edit").first().click();
    await field(page, "Arguments of tickets_close").fill("{id");
    expect(await button(page, "Approve with edits").isDisabled()).toBe(true);
    await field(page, "Arguments of tickets_close").fill('{"id": "ten"}');
    await button(page, "Approve with edits").click();
    await button(page, "Reject").last().click();
    await button(page, "Send decisions (2 of 2)").click();
    await shown(page.getByText("The edit does not fit"));
    await audit(page, "approvals");
    await field(page, "Arguments of tickets_close").fill('{"id": 10}');
    await button(page, "Approve with edits").click();
    await button(page, "Send decisions (2 of 2)").click();
    await gone(button(page, "Reject"));

    await page.getByRole("link", { name: "Close both" }).click();
    await textOf(messages(page)).toMatch(/Approved and done.*Rejected.*Why\?/s);
    await field(page, "Reason").fill("Fixed");
    await field(page, "Hours").fill("1.5");
    await field(page, "ops").check();
    await audit(page, "chat-form");
    await button(page, "Submit").click();
    await textOf(answer(page)).toBe("Noted.");
    expect(world.mcp.calls).toMatchObject([{ name: "close", args: { id: 10 } }]);
    expect(JSON.parse(world.stack.model.requests[2].messages.at(-1).text)).toEqual({
      reason: "Fixed",
      hours: 1.5,
      notify: ["ops"],
    });
  });

  test("earlier turns load as one scrolls up, and what is being read stays put while an answer streams", async () => {
    const { page, api, agent_id } = await openChat();
    world.stack.model.reply = { chunks: ["Yes."] };
    for (let turn = 1; turn <= 22; turn++)
      await api.chat({ agent_id, conversation_id: agent_id, message: `Turn ${turn}.` });
    await page.goto(`chat/${agent_id}?agent=${agent_id}`);
    const { release, open } = gate();
    world.stack.model.script({ chunks: ["Wait.", "\n\nA line.".repeat(40)], holdAfter: 1, release });
    await say(page, "Go on");
    await textOf(answer(page)).toBe("Wait.");
    await button(page, "Show earlier messages").evaluate((node) => node.scrollIntoView());
    await expect.poll(() => page.getByRole("article").count()).toBe(23);

    const read = page.getByText("Turn 4.");
    const top = () =>
      read.evaluate(async (node) => {
        for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
        return node.getBoundingClientRect().top;
      });
    const before = await top();
    open();
    await shown(button(page, "Send"));
    expect(Math.abs((await top()) - before)).toBeLessThan(2);
    expect(await page.getByRole("article").count()).toBe(23);
  });

  test("after the engine is killed mid-answer, the page rejoins and Continue finishes the turn", async () => {
    const stack = await startStack();
    onTestFinished(() => stack.close());
    const PORT = String(await freePort());
    const [{ agent_id }, setUp] = await Promise.all([stack.addAgent(), stack.start({ PORT })]);
    const { url } = setUp;
    const page = await newPage(url);
    await page.request.get(await signInLink(setUp.engine, url, "Ann"));
    await setUp.stop();
    const doomed = await stack.spawn({ PORT });

    stack.model.script({ chunks: ["Begun", "…"], holdAfter: 1 }, { chunks: ["Finished."] });
    await page.goto(`?agent=${agent_id}`);
    await say(page, "Work");
    await textOf(answer(page)).toBe("Begun");
    await doomed.kill();
    await shown(page.getByText("The connection was lost"));
    await stack.start({ PORT });
    await shown(button(page, "Continue"));
    await link(page, "Timeline").click();
    await shown(page.getByText("thread_durability_uncertain"));
    await button(page, "Continue").click();
    await shown(page.getByText("Completed"));
    await link(page, "Open chat").click();
    await textOf(answer(page)).toBe("Finished.");
  });
}
