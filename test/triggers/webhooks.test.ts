import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { createClient as createTypedClient } from "../../src/client/index.ts";
import { deferred } from "../../src/common/deferred.ts";
import { environmentOf, useFolder } from "../cli/support.ts";
import { AGENTS, data, put, remove } from "../console-api/support.ts";
import { createClient } from "../support/client.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { startStack } from "../support/stack.ts";
import { APPROVE, agentFields, ENV, OPS, reference, said, triggerOf, withTrigger } from "./support.ts";

const BEARER = { webhook: { verify: "bearer" } };
const FORM = { "content-type": "application/x-www-form-urlencoded" };

const folder = useFolder();
let stack;
let replica;
let mcp;
let alice;
let bob;

beforeAll(async () => {
  stack = await startStack({ ...ENV, HARNESS_ENGINE_TRIGGER_EVENTS_PER_MINUTE: "10" });
  mcp = await startMcpServer([{ name: "close", run: () => "Closed." }]);
  await stack.addServer("tickets", mcp.url, { visibility: "global" });
  replica = await stack.start();
  [alice, bob] = [replica.as("alice", OPS), replica.as("bob", OPS)];
});
beforeEach(() => {
  stack.model.reset();
  stack.model.reply = { chunks: ["Done."] };
});
afterEach(() => vi.useRealTimers());
afterAll(() => Promise.all([stack.close(), mcp.close()]));

async function signed(verify, value, trigger = {}) {
  await data(put(alice, `/api/secrets/${verify}`, { value }));
  const hook = await withTrigger(alice, { webhook: { verify, secret: reference(verify) }, ...trigger });
  return { ...hook, send: (body, headers) => hook.send(body, headers, replica.anonymous) };
}

async function accountWithKey(name, more = {}) {
  const { subject } = await data(alice.post("/api/service-accounts", { team: "ops", name, ...more }));
  const { key, id } = await data(alice.post(`/api/service-accounts/${subject}/keys`, { name: "Key" }));
  return { subject, keyId: id, client: createClient(replica.url, { authorization: `Bearer ${key}` }) };
}

test("an event starts a turn if `when` holds, and its payload stays data, digit for digit", async () => {
  const when = 'body.status in ["firing"] and not body.muted or "x" not in "xyz"';
  const message = "{{ body.text }} {{ body.id }} {{ headers['x-kind'] }} {{ 'authorization' in headers }}";
  const hook = await withTrigger(alice, { ...BEARER, when, message });
  expect((await hook.send({ status: "resolved" })).body.data).toMatchObject({ status: "ignored" });
  const firing = '{"status": "firing", "text": "{{ 7 * 7 }}", "id": 12345678901234567890}';
  expect((await hook.send(firing, { "x-kind": "page" })).status).toBe(202);
  await hook.comesTo("ignored", "completed");
  expect(said(stack).map((text) => text.trim())).toEqual(["{{ 7 * 7 }} 12345678901234567890 page False"]);
});

test("a redelivery starts nothing, even beside the first", async () => {
  const hook = await withTrigger(alice, BEARER);
  const answers = await Promise.all([1, 2, 3].map(() => hook.send({ a: 1 }, { "idempotency-key": "one" })));
  expect(answers.map(({ body }) => body.data.duplicate).sort()).toEqual([false, true, true]);
  await hook.comesTo("completed");
  expect(said(stack)).toEqual(['{"a": 1}']);
});

test("events of a busy conversation wait, in order, and leave its approval alone", async () => {
  const gated = { allowed_tools: { tickets: true }, interrupt_on: { tickets: { close: true } } };
  const hook = await withTrigger(
    alice,
    { ...BEARER, conversation: "{{ body.group }}", message: "{{ body.n }}" },
    gated,
  );
  stack.model.script({ calls: [{ name: "tickets_close", args: {} }] });
  await hook.send({ group: "a", n: 1 });
  const [{ conversation_id, run_id }] = await hook.comesTo("paused");
  for (const n of [2, 3]) expect((await hook.send({ group: "a", n })).status).toBe(202);
  await hook.send({ group: "b", n: 4 });
  await hook.comesTo("paused", "waiting", "waiting", "completed");
  await expect.poll(async () => (await hook.history())[1].note).toBe("This conversation's last turn has not ended.");

  // The turn is every editor's, and nobody else's. It goes on as the agent's account.
  const target = { agent_id: hook.id, conversation_id };
  const history = `/api/chat/conversations/${conversation_id}/history`;
  const stranger = replica.as("carol");
  expect((await stranger.get(`/api/v1/runs/${run_id}`)).status).toBe(404);
  expect((await stranger.get(history)).status).toBe(403);
  expect((await data(bob.get(history))).interrupt).not.toBeNull();
  await expect
    .poll(() => data(bob.get("/api/harness-engine/approvals")))
    .toMatchObject({ items: [{ run: { run_id } }] });
  expect((await data(stranger.get("/api/harness-engine/approvals"))).items).toEqual([]);
  const resumed = await bob.resume(target, APPROVE);
  expect((await alice.run(resumed.runId)).owner_subject).toMatch(`agent:${hook.id}:`);
  await hook.comesTo("completed", "completed", "completed", "completed");
  expect(said(stack)).toEqual(["1", "4", "Closed.", "2", "3"]);
});

test("an event that waits is given up, and says so, once its trigger is turned off", async () => {
  const trigger = { ...BEARER, conversation: "one" };
  const hook = await withTrigger(alice, trigger);
  const held = deferred();
  stack.model.script({ chunks: ["a", "b"], holdAfter: 1, release: held.promise });
  await hook.send({});
  await hook.send({});
  await hook.comesTo("running", "waiting");
  await hook.edit({ triggers: [{ id: "main", ...trigger, enabled: false }] });
  expect((await hook.comesTo("running", "failed"))[1].note).toBe("The trigger is turned off.");
  expect((await hook.send({})).status).toBe(409);
  held.resolve();
});

test("`bearer` takes editors and its `callers`, and not an account that only took a caller's name", async () => {
  const [named, other] = [await accountWithKey("alerts"), await accountWithKey("other")];
  const hook = await withTrigger(alice, { webhook: { callers: ["ops/alerts"] } });
  const statusFor = async (sender) => (await hook.send({}, {}, sender)).status;
  const senders = [bob, named.client, other.client, replica.as("carol"), replica.anonymous];
  expect(await Promise.all(senders.map(statusFor))).toEqual([202, 202, 403, 403, 401]);
  expect((await named.client.get(hook.at)).status).toBe(403);

  await data(remove(bob, "/api/service-accounts/ops%2Falerts"));
  expect(await statusFor(named.client)).toBe(401);
  expect(await statusFor((await accountWithKey("alerts")).client)).toBe(403);
  expect((await hook.view()).faults).toEqual([expect.stringContaining("ops/alerts has been deleted")]);
});

test("a team's account outlasts its maker, manages no accounts, and is in its team only if asked", async () => {
  const maker = replica.as("dave", OPS);
  const { subject } = await data(maker.post("/api/service-accounts", { team: "ops", name: "ci", member: true }));
  const { key, id } = await data(maker.post(`/api/service-accounts/${subject}/keys`, { name: "CI" }));
  const personal = (await data(maker.post("/api/auth/api-keys", { name: "Mine" }))).key;
  const [ci, byKey] = [key, personal].map((token) => createClient(replica.url, { authorization: `Bearer ${token}` }));
  expect((await byKey.post(`/api/service-accounts/${subject}/keys`, { name: "Kept" })).status).toBe(403);
  const hook = await withTrigger(alice, { ...BEARER, when: "not body.test" });
  await hook.send({ test: true }, {}, maker);
  await data(remove(replica.as("root", { groups: ["admins"] }), "/api/admin/users?id=user-dave&erase=true"));

  expect((await hook.send({}, {}, ci)).status).toBe(202);
  expect((await ci.post(`/api/service-accounts/${subject}/keys`, { name: "More" })).status).toBe(404);
  expect((await bob.post("/api/service-accounts", { team: "ops", name: "ci" })).status).toBe(409);
  await data(remove(bob, `/api/service-accounts/${subject}/keys/${id}`));
  expect((await hook.send({}, {}, ci)).status).toBe(401);
  expect(await hook.comesTo("ignored", "completed")).toMatchObject([
    { sender: expect.stringMatching(/^erased-/) },
    { sender: "ops/ci" },
  ]);
});

test("an agent's account may use the subagents that its owners may, and nobody can sign in as it", async () => {
  const helper = await data(alice.post(AGENTS, agentFields(undefined)));
  const subagents = [{ agent_id: helper._id, name: "helper", description: "Helps." }];
  const hook = await withTrigger(alice, BEARER, { subagents });
  stack.model.script({ calls: [{ name: "task", args: { subagent_type: helper._id, description: "Help me." } }] });
  await hook.send({});
  const [{ run_id }] = await hook.comesTo("completed");
  expect(said(stack)).toEqual(["{}", "Help me.", "Done."]);
  const { owner_subject: sub } = await alice.run(run_id);
  expect((await replica.as("mallory", { sub }).get(`/api/v1/runs/${run_id}`)).status).toBe(401);

  // Whoever takes a deleted agent's id gets neither its runs nor its history.
  await data(remove(alice, `${AGENTS}?id=${hook.id}`));
  await data(bob.post(`${AGENTS}?id=${hook.id}`, agentFields([{ id: "main", ...BEARER }])));
  expect((await bob.get(`/api/v1/runs/${run_id}`)).status).toBe(404);
  expect(await triggerOf(bob, hook.id).history()).toEqual([]);
});

test("a private agent's triggers stop when its owner is removed", async () => {
  const hook = await withTrigger(replica.as("erin"), BEARER, { visibility: "private", owner_team_slug: null });
  const admin = replica.as("root", { groups: ["admins"] });
  await data(remove(admin, "/api/admin/users?id=user-erin"));
  expect((await hook.send({}, {}, admin)).body.detail).toContain("owner has been removed");
});

// From "Validating webhook deliveries" in GitHub's docs.
test("GitHub's published example verifies, and nothing else does", async () => {
  const hook = await signed("github", "It's a Secret to Everybody");
  const headers = {
    "content-type": "text/plain",
    "x-github-delivery": "1",
    "x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
  };
  expect((await hook.send("Hello, World?", headers)).status).toBe(401);
  expect((await hook.send("Hello, World!", { "content-type": "text/plain" })).status).toBe(401);
  expect((await hook.send("Hello, World!", headers)).status).toBe(202);
  expect((await hook.send("Hello, World!", headers)).body.data.duplicate).toBe(true);
  await hook.send("Hello, World!", { ...headers, "x-github-delivery": "2", "x-github-event": "ping" });
  await hook.comesTo("completed", "ignored");
  expect(said(stack)).toEqual(["Hello, World!"]);

  await data(remove(alice, "/api/secrets/github"));
  expect((await hook.send("Hello, World!", headers)).status).toBe(401);
  expect((await hook.view()).faults).toEqual([expect.stringContaining("has been deleted")]);
});

// From "Verifying requests from Slack" in Slack's docs.
test("Slack's published example verifies at its own time, and is stale now", async () => {
  const secret = "8f742231b10e8888abcd99yyyzzz85a5";
  const hook = await signed("slack", secret, { message: "{{ body.user_name }} {{ body.command }}" });
  const body =
    "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c";
  const headers = {
    ...FORM,
    "x-slack-request-timestamp": "1531420618",
    "x-slack-signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
  };
  expect((await hook.send(body, headers)).status).toBe(401);
  vi.useFakeTimers({ now: 1_531_420_618_000, toFake: ["Date"] });
  expect((await hook.send(body, headers)).status).toBe(202);
  vi.useRealTimers();
  await hook.comesTo("completed");
  expect(said(stack)).toEqual(["roadrunner /webhook-collect"]);

  function sendEvent(event) {
    const [text, time] = [JSON.stringify(event), `${Math.floor(Date.now() / 1000)}`];
    const signature = `v0=${createHmac("sha256", secret).update(`v0:${time}:${text}`).digest("hex")}`;
    return hook.send(text, { "x-slack-request-timestamp": time, "x-slack-signature": signature });
  }
  expect((await sendEvent({ type: "url_verification", challenge: "abc" })).body).toEqual({ challenge: "abc" });
  const own = { event_id: "Ev1", api_app_id: "A1", event: { app_id: "A1" } };
  expect((await sendEvent(own)).body.data.status).toBe("ignored");
});

test("a Standard Webhook verifies while it is fresh", async () => {
  const secret = `whsec_${Buffer.from("a secret of twenty-four b").toString("base64")}`;
  const hook = await signed("standard", secret);
  const sendAt = (time) =>
    hook.send("{}", {
      "webhook-id": "msg_1",
      "webhook-timestamp": `${Math.floor(time / 1000)}`,
      "webhook-signature": new Webhook(secret).sign("msg_1", new Date(time), "{}"),
    });
  expect((await sendAt(Date.now() - 600_000)).status).toBe(401);
  expect((await sendAt(Date.now())).body.data.duplicate).toBe(false);
  expect((await sendAt(Date.now() + 2000)).body.data.duplicate).toBe(true);
  await hook.comesTo("completed");
});

test("a secret under which no Standard Webhook can verify is shown as the trigger's fault", async () => {
  const hook = await signed("standard", "not base64!");
  expect((await hook.view()).faults).toEqual([expect.stringMatching(/whsec_.*every request is refused/)]);
});

test("a flood is refused with 429, and ignored events take nobody's place", async () => {
  const hook = await withTrigger(alice, { ...BEARER, when: "{{ body.wanted }}" });
  const flood = (body) => Promise.all(Array.from({ length: 15 }, () => hook.send(body)));
  expect((await flood({})).map(({ status }) => status)).toEqual(Array(15).fill(202));
  const refused = (await flood({ wanted: true })).filter(({ status }) => status !== 202);
  expect(refused.map(({ status, headers }) => [status, headers.get("retry-after")])).toEqual(
    Array(5).fill([429, "30"]),
  );
  await hook.comesTo(...Array(10).fill("ignored"), ...Array(10).fill("completed"));
});

test("an agent that calls its own webhook is stopped", async () => {
  const admin = replica.as("root", { groups: ["admins", "ops"] });
  const curl = { enabled: true, allowed_domains: "*", https_only: false, allow_non_public_urls: true };
  const hook = await withTrigger(admin, BEARER, { builtin_tools: { curl } });
  const url = `${replica.url}/api/v1/triggers/${hook.id}/main`;
  const command = `curl -H "Authorization: ${alice.headers.authorization}" -d '{}' ${url}`;
  stack.model.reply = ({ messages }) =>
    messages.length === 1 ? { calls: [{ name: "curl", args: { command } }] } : { chunks: ["Done."] };
  await hook.send({});
  expect((await hook.comesTo("completed", "failed"))[1].note).toContain("own turn led to this request");
});

test("an agent whose notification calls its own webhook is stopped", async () => {
  const admin = replica.as("root", { groups: ["admins", "ops"] });
  const secret = reference("loop");
  await data(put(admin, "/api/secrets/loop", { value: `whsec_${Buffer.alloc(24, "k").toString("base64")}` }));
  const hook = await withTrigger(admin, { webhook: { verify: "standard", secret } });
  await hook.edit({ notify: [{ on: ["completed"], url: `${replica.url}/api/v1/triggers/${hook.id}/main`, secret }] });
  await data(admin.post(`${hook.at}/run`, { payload: {} }));
  expect((await hook.comesTo("completed", "failed"))[1].note).toContain("own turn led to this request");
});

test("a body that cannot be used is refused with its cause", async () => {
  const hook = await withTrigger(alice, { ...BEARER, message: "{{ body.count + 1 }}" });
  expect((await hook.send("{")).body.detail).toContain("not valid JSON");
  expect((await hook.send({ text: "a".repeat(1_100_000) })).status).toBe(413);
  expect(await hook.send({})).toMatchObject({ status: 422, body: { detail: expect.stringMatching(/^message: /) } });
  expect((await hook.send('\uFEFF{"count": 1}', FORM)).status).toBe(202);
  await hook.comesTo("failed", "completed");
});

test("a delivery that was refused is refused again, and is taken once its template is mended", async () => {
  const hook = await withTrigger(alice, { ...BEARER, message: "{{ body.summary }}" });
  const send = () => hook.send({ title: "Disk full" }, { "idempotency-key": "one" });
  expect([(await send()).status, (await send()).status]).toEqual([422, 422]);
  await hook.edit({ triggers: [{ id: "main", ...BEARER, message: "{{ body.title }}" }] });
  expect([(await send()).body.data, (await send()).body.data]).toMatchObject([
    { duplicate: false },
    { duplicate: true },
  ]);
  await hook.comesTo("failed", "failed", "completed");
});

test("the command line and the typed client do all of it", async () => {
  const env = environmentOf(alice);
  const run = async (...words) => (await folder.run(words, { env })).stdout;
  await run("service-accounts", "add", "ops/script");
  const token = (await run("service-accounts", "key", "ops/script", "--name", "Nightly")).trim();
  const hook = await withTrigger(alice, { webhook: { callers: ["ops/script"] }, message: "{{ body.n }}" });
  const { triggers } = createTypedClient({ url: replica.url, token });
  const send = () => triggers.send(hook.id, "main", { n: 1 }, { idempotencyKey: "once" });
  expect([await send(), await send()]).toMatchObject([{ duplicate: false }, { duplicate: true }]);
  await hook.comesTo("completed");

  const body = folder.write("body.json", '\uFEFF{"n": 12345678901234567890}\r\n');
  expect(await run("triggers", "run", hook.id, "main", "--body", body)).toMatch(/^run-/);
  await hook.comesTo("completed", "completed");
  expect(said(stack)).toEqual(["1", "12345678901234567890"]);
  const [list, history] = await Promise.all([
    run("triggers", "list", hook.id),
    run("triggers", "history", hook.id, "main"),
  ]);
  expect(list).toContain(`/api/v1/triggers/${hook.id}/main (bearer)`);
  expect(history).toMatch(/manual +completed.*\n.*webhook +completed/);
  await run("service-accounts", "revoke", "ops/script", "Nightly");
  await expect(send()).rejects.toMatchObject({ status: 401 });
});

const DAILY = { schedule: "0 8 * * *", message: "Go." };

test.each([
  ["schedule", { ...DAILY, schedule: "61 * * * *" }, "minute"],
  ["schedule", { ...DAILY, schedule: "2030-01-01T08:00:00" }, "five fields"],
  ["schedule", { ...DAILY, schedule: "8:00 * * * *" }, "no colon"],
  ["schedule", { ...DAILY, schedule: "0 0 30 2 *" }, "never"],
  ["schedule", { ...DAILY, ...BEARER }, "either"],
  ["time_zone", { ...DAILY, time_zone: "Europe/Berln" }, "no time zone"],
  ["timezone", { ...DAILY, timezone: "UTC" }, "Unknown key"],
  ["message", { schedule: "@daily" }, "needs a message"],
  ["message", { ...BEARER, message: "{{ body." }, ""],
  ["message", { ...BEARER, message: "{{ bdy.text }}" }, "Did you mean 'body'"],
  ["message", { ...DAILY, message: "{{ trigger.name }}" }, "It has id and time"],
  ["message", { ...BEARER, message: "{{ headers.authorization }}" }, "looks like a credential"],
  ["conversation", { ...BEARER, conversation: "body.groupKey" }, '"{{ body.groupKey }}"'],
  ["when", { ...BEARER, when: 'headers["X-GitHub-Event"] == "push"' }, "Write 'x-github-event'"],
  ["when", { ...BEARER, when: 'headers.get("X-Kind") == "page"' }, "Write 'x-kind'"],
  ["when", { ...BEARER, when: "body.a ==" }, "one Jinja expression"],
  ["when", { ...BEARER, when: "body.a && body.b" }, "one Jinja expression"],
  ["when", { ...BEARER, when: "{{ body.a }} == {{ body.b }}" }, "one Jinja expression"],
  ["when", { ...BEARER, when: "body.status == firing" }, "'firing'"],
  ["webhook.secret", { webhook: { verify: "github", secret: "hunter2" } }, "as a secret"],
  ["webhook.secret", { webhook: { verify: "github", secret: reference("absent") } }, "not found"],
  ["webhook.callers.0", { webhook: { callers: ["ops/absent"] } }, "no service account"],
])("a bad %s is an error on its field: %j", async (field, trigger, words) => {
  const agent_config = agentFields([{ id: "main", ...trigger }]);
  const { errors } = await data(
    alice.post(`${AGENTS}/harnesses/validate`, { agent_config, validation_context: "create" }),
  );
  expect(errors).toMatchObject([{ field_path: `triggers.0.${field}`, message: expect.stringContaining(words) }]);
});
