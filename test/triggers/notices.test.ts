// What an agent's `notify` hears of its triggers' events.
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { data, put } from "../console-api/support.ts";
import { startReceiver } from "../support/receiver.ts";
import { startStack } from "../support/stack.ts";
import { ENV, reference, withTrigger } from "./support.ts";

const ORIGIN = "https://agents.example.com";
const NEW_YEAR = { schedule: "0 0 1 1 *", message: "Go." };
let stack, replica, receiver, admin;

beforeAll(async () => {
  [stack, receiver] = await Promise.all([startStack({ ...ENV, HARNESS_ENGINE_PUBLIC_URL: ORIGIN }), startReceiver()]);
  stack.model.reply = { chunks: ["Done."] };
  replica = await stack.start();
  admin = replica.as("root", { groups: ["admins", "ops"] });
});
beforeEach(() => {
  receiver.requests.length = 0;
});
afterAll(() => Promise.all([stack.close(), receiver.close()]));

const notified = (trigger) =>
  withTrigger(admin, trigger, { notify: [{ on: ["completed", "failed"], url: receiver.url }] });
const nextNotice = async () => (await stack.until(() => receiver.requests.shift())).body;
const deliveries = async ({ id }) => (await data(admin.get(`/api/notifications?agent_id=${id}`))).items;
const writeAgent = ({ id }, fields) => stack.store.collection("dynamic_agents").update({ _id: id }, fields);

test("a result names the event that it answers", async () => {
  const hook = await notified({ webhook: {} });
  const { id: event_id } = (await hook.send({})).body.data;
  expect(await nextNotice()).toMatchObject({ type: "run.completed", data: { trigger: { id: "main", event_id } } });
});

test("a delivery that its template cannot use is told of once, however often it is sent", async () => {
  const hook = await notified({ webhook: {}, message: "{{ body.summary }}" });
  const send = () => hook.send({}, { "idempotency-key": "one" });
  const [first] = [await send(), await send()];
  expect(await nextNotice()).toMatchObject({
    type: "trigger.failed",
    data: {
      trigger: { id: "main", event_id: first.body.id },
      reason: "message: It is blank for this event.",
      url: `${ORIGIN}/console/triggers/${hook.id}/main`,
    },
  });
  expect(await deliveries(hook)).toHaveLength(1);
});

test("an accepted event whose turn is refused is told of", async () => {
  const hook = await notified({ webhook: {} });
  await writeAgent(hook, { harness: { id: "uninstalled" } });
  expect((await hook.send({})).status).toBe(202);
  await writeAgent(hook, { interrupt_on: 7 });
  const reason = expect.stringContaining("interrupt_on");
  expect(await nextNotice()).toMatchObject({ type: "trigger.failed", data: { reason } });
});

test("a tick that cannot start for five minutes is told of, and still runs once it can", async () => {
  const schedule = await notified(NEW_YEAR);
  await writeAgent(schedule, { harness: { id: "uninstalled" } });
  const { id: _id, status } = await data(admin.post(`${schedule.at}/run`, {}));
  expect([status, await deliveries(schedule)]).toEqual(["waiting", []]);
  await stack.store
    .collection("harness_trigger_events")
    .update({ _id }, { created_at: new Date(Date.now() - 301_000) });
  const reason = expect.stringContaining("uninstalled");
  expect(await nextNotice()).toMatchObject({ type: "trigger.delayed", data: { reason } });
  await writeAgent(schedule, { harness: { id: "native" } });
  await stack.store.collection("harness_trigger_events").update({ _id, status }, { attempt_at: new Date() });
  expect((await nextNotice()).type).toBe("run.completed");
});

test("a tick of an agent that another writer has broken is told of", async () => {
  const schedule = await notified(NEW_YEAR);
  await writeAgent(schedule, { interrupt_on: 7 });
  await replica.engine.triggers.scheduler.round(new Date(Date.now() + 367 * 86_400_000));
  const notices = await deliveries(schedule);
  expect(notices).toMatchObject([{ type: "trigger.failed", title: expect.stringMatching(/: main could not start$/) }]);
});

test("a failure whose notice fails at the same webhook is not told of again", async () => {
  const secret = reference("loop");
  await data(put(admin, "/api/secrets/loop", { value: `whsec_${Buffer.alloc(24, "k").toString("base64")}` }));
  const hook = await withTrigger(admin, { webhook: { verify: "standard", secret }, message: "{{ body.summary }}" });
  await hook.edit({ notify: [{ on: ["failed"], url: `${replica.url}/api/v1/triggers/${hook.id}/main`, secret }] });
  await data(admin.post(`${hook.at}/run`, { payload: {} }));
  await expect.poll(() => deliveries(hook)).toMatchObject([{ http_status: 422 }]);
});
