import { expect, onTestFinished, test } from "vitest";
import { AGENTS, data, draft, runTurn } from "../../console-api/support.ts";
import { startReceiver } from "../../support/receiver.ts";
import { close } from "../chat-support.ts";
import { audit, button, describeConsole, field, shown, signIn, TICKETS, world } from "../support.ts";

describeConsole("approvers and notifications", () => {
  test("both are set in the editor, the person on call approves, and the delivery is resent", async () => {
    const receiver = await startReceiver();
    onTestFinished(receiver.close);
    const [author, approver] = [await signIn({ admin: true }), await signIn({ groups: ["oncall"] })];
    const { page, api } = author;
    const { _id: agent_id } = await data(api.post(AGENTS, draft({ harness: { id: "native" }, ...TICKETS })));
    await page.goto(`agents/${agent_id}?step=advanced`);
    await page.getByLabel("Teams that approve").first().fill("oncall");
    await page.keyboard.press("Enter");
    await page.getByLabel("The requester may approve their own calls").first().uncheck();
    await button(page, "Add notification").click();
    await field(page, "URL").fill(`${receiver.url}/slack`);
    await audit(page, "approvers-and-notifications");
    await button(page, "Save").click();
    await expect.poll(async () => (await data(api.get(`${AGENTS}/agents/${agent_id}`))).notify).toHaveLength(1);

    world.stack.model.script(close(1), { chunks: ["Closed."] });
    const run = await runTurn(api, { agent_id, conversation_id: "asked", message: "Close the duplicate." });
    await page.goto(`approvals/${run}`);
    await expect.poll(() => button(page, "Approve").isDisabled()).toBe(true);
    await approver.page.goto("approvals");
    await shown(approver.page.getByText("Close the duplicate."));
    await approver.page.goto(`approvals/${run}`);
    await shown(approver.page.getByText("Close the duplicate."));
    await audit(approver.page, "approval");
    await button(approver.page, "Approve").click();
    await shown(approver.page.getByText(`was approved by ${approver.name}`));
    await expect.poll(() => world.mcp.calls).toHaveLength(1);

    await page.goto("notifications");
    await shown(page.locator(".rows").getByText("Delivered"));
    await audit(page, "notifications");
    await button(page, "Resend").click();
    await expect.poll(() => receiver.requests).toHaveLength(2);
  });
});
