import { expect, onTestFinished, test } from "vitest";
import { beginConversation, runTurn } from "../../console-api/support.ts";
import { startMcpServer } from "../../support/mcp-server.ts";
import { answer, call, close, secondTab, WITH_FORMS } from "../chat-support.ts";
import {
  audit,
  button,
  describeConsole,
  doubleClick,
  field,
  gone,
  link,
  messages,
  openChat,
  say,
  shown,
  TICKETS,
  textOf,
  world,
} from "../support.ts";

const closed = () => world.mcp.calls.map(({ args }) => args.id);

describeConsole("approvals and forms", () => {
  test("a double click on the top Approve under Approvals runs one call", async () => {
    const { page, api, agent_id } = await openChat(TICKETS);
    world.stack.model.reply = { chunks: ["Closed."] };
    for (const id of [1, 2]) {
      world.stack.model.script(close(id));
      await runTurn(api, { ...(await beginConversation(api, agent_id)).target, message: "Close it" });
    }
    await page.goto("approvals");
    await doubleClick(button(page, "Approve").first(), 400);
    await shown(link(page, "Approvals 1"));
    await expect.poll(closed).toEqual([2]);
    await button(page, "Reject").click();
    await shown(page.getByText("Nothing waits for you"));
    await gone(page.getByText("too late"));
    expect(closed()).toEqual([2]);
  });

  test("a turn that waits for another app's tool says so, and can go on without it", async () => {
    const { page, api, agent_id } = await openChat({ client_tools: true });
    world.stack.model.script({ calls: [call("locate", {})] }, { chunks: ["Unknown."] });
    const { target } = await beginConversation(api, agent_id);
    await runTurn(api, { ...target, message: "Where?", client_tools: [{ name: "locate" }] });
    await page.goto("approvals");
    await shown(page.getByText("waits for the app that began this turn to run locate"));
    await button(page, "Go on without it").click();
    await shown(page.getByText("Nothing waits for you"));
    await expect.poll(() => world.stack.model.requests.at(-1).messages.at(-1).role).toBe("tool");
  });

  test("a double click approves one of two calls in a row, and the timeline has the whole turn", async () => {
    const { page } = await openChat(TICKETS);
    world.stack.model.script(close(1), close(2), { chunks: ["One is closed."] });
    await say(page, "Close both");
    await doubleClick(button(page, "Approve"), 400);
    await textOf(page.locator(".interrupt")).toContain('"id": 2');
    await field(page, "Reason for the decision on tickets_close").fill("Still in use");
    await page.reload();
    await button(page, "Reject").click();
    await textOf(answer(page)).toBe("One is closed.");
    expect(closed()).toEqual([1]);

    await link(page, "Timeline").click();
    await textOf(page.getByRole("main")).toMatch(/Completed.*in 3 runs/s);
    const timeline = page.getByRole("list", { name: "Timeline" });
    await textOf(timeline).toMatch(
      /example-model.*Approved by user-\S+@.*example-model.*Rejected by .*Still in use.*example-model/s,
    );
    await textOf(timeline).toMatch(/Approved and done\s+[\d.]+ m?s.*Rejected\s+not run/s);
    await audit(page, "turn");
  });

  test("Reject in a stale tab says that it came too late, in a chat and under Approvals", async () => {
    const { page } = await openChat(TICKETS);
    world.stack.model.script(close(1), { chunks: ["Closed."] });
    await say(page, "Close it");
    await shown(button(page, "Approve"));
    const [chat, inbox] = [await secondTab(page), await secondTab(page)];
    await inbox.goto("approvals");
    for (const tab of [chat, inbox]) {
      await shown(button(tab, "Reject"));
      // A poll or a focus event would bring the tab up to date.
      await tab.route(/\/(history|approvals)\?/, (route) => route.abort());
    }
    await button(page, "Approve").click();
    await textOf(answer(page)).toBe("Closed.");
    for (const tab of [chat, inbox]) {
      await button(tab, "Reject").click();
      await tab.unrouteAll();
      await textOf(tab.getByRole("main")).toMatch(/Your rejection came too late.*tickets_close was approved/s);
      await gone(button(tab, "Reject"));
    }
    await audit(chat, "chat-too-late");
    expect(closed()).toEqual([1]);
  });

  test("a call that was cut off has an unknown outcome, and has not failed", async () => {
    const slow = await startMcpServer([{ name: "deploy", run: () => new Promise(() => {}) }]);
    onTestFinished(() => slow.close());
    await world.stack.addServer("slow", slow.url, { visibility: "global" });
    const { page } = await openChat({ allowed_tools: { slow: true } });
    world.stack.model.script({ calls: [call("slow_deploy", {})] });
    await say(page, "Deploy");
    await expect.poll(() => slow.calls).toHaveLength(1);
    await button(page, "Stop").click();
    await textOf(messages(page)).toMatch(/Outcome unknown.*may have taken effect/s);
    await gone(page.getByText("Failed", { exact: true }));
    await audit(page, "chat-unknown");
    await link(page, "Timeline").click();
    await textOf(page.getByRole("list", { name: "Timeline" })).toMatch(/slow_deploy\s+Outcome unknown/);
  });

  test("a form is not sent without a required choice, and keeps its values over leaving and a reload", async () => {
    const { page } = await openChat(WITH_FORMS);
    const fields = [
      { field_name: "reason", required: true },
      { field_name: "urgent", field_type: "boolean", default_value: true },
      { field_name: "floors", field_type: "multiselect", field_values: ["1", "2"], default_value: 2 },
      { field_name: "notify", field_type: "multiselect", field_values: ["ops", "sales"], required: true },
    ];
    world.stack.model.script(
      { calls: [call("request_user_input", { prompt: "Why?", fields })] },
      { chunks: ["Noted."] },
    );
    await say(page, "Ask me");
    await field(page, "Reason").fill("A long story");
    await field(page, "Urgent").uncheck();
    await button(page, "Submit").click();
    await shown(page.getByText("Choose at least one."));
    await shown(field(page, "ops").and(page.locator(":focus")));
    await audit(page, "chat-form-incomplete");
    await link(page, "Approvals 1").click();
    await shown(link(page, "Open chat"));
    await page.reload();
    await field(page, "ops").check();
    await button(page, "Submit").click();
    await expect.poll(() => world.stack.model.requests).toHaveLength(2);
    const given = JSON.parse(world.stack.model.requests[1].messages.at(-1).text);
    expect(given).toEqual({ reason: "A long story", urgent: false, floors: ["2"], notify: ["ops"] });
  });
});
