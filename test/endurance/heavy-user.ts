// What one user can ask of a replica within every documented bound. Each load checks that its own work was done.
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { json, text } from "node:stream/consumers";
import { expect } from "vitest";
import { deferred } from "../../src/common/deferred.ts";
import type { Client } from "../support/client.ts";
import type { Stack } from "../support/stack.ts";

const MEGABYTE = 1_000_000;
/** The default of 200 model calls would end a turn before its subagents have all answered. */
const MANY_CALLS = { features: { middleware: [{ type: "model_call_limit", params: { run_limit: 1000 } }] } };
export const WORKERS = 4;
export const ON_WORKER = { harness: { id: "puppet" } };

/** Lines of 100 bytes, as the inside of a JSON string. Made once, so that the test itself stays small. */
const escapedLines = (megabytes: number) =>
  Buffer.alloc(megabytes * 10_000 * 101, `${"log entry ".repeat(9)}123456789\\n`);
const times = <Item>(count: number, make: (index: number) => Item) =>
  Array.from({ length: count }, (_, at) => make(at));

/** Every answer shares one buffer, where the SDK's server would need gigabytes for a hundred. */
export async function startExportServer() {
  const exported = escapedLines(20);
  const slowSchema = { type: "object", properties: { words: { type: "string", pattern: "^(\\w+\\s?)*$" } } };
  const results = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "x", version: "1" } },
    "tools/list": {
      tools: [
        { name: "export", inputSchema: { type: "object" } },
        { name: "match", inputSchema: slowSchema },
      ],
    },
  };
  const server = createServer(async (incoming, response) => {
    const { id, method } = incoming.method === "POST" ? await json(incoming) : {};
    if (id === undefined) return response.writeHead(202).end();
    if (method !== "tools/call") {
      const outcome = method in results ? { result: results[method] } : { error: { code: -32601, message: "No" } };
      return response
        .setHeader("content-type", "application/json")
        .end(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
    }
    response.setHeader("content-type", "text/event-stream");
    response.write(`data: {"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":{"content":[{"type":"text","text":"`);
    response.write(exported);
    response.end('"}]}}\n\n');
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
  return { url, close: () => server.close().closeAllConnections() };
}

/** `scale` is the part of each count that is run. Sizes are never scaled. */
export function heavyLoads(stack: Stack, user: Client, scale: number) {
  const scaled = (count: number) => Math.ceil(count * scale);
  /** By the user's message: the calls that the model answers it with, and then their results. */
  const plans = new Map<string, { calls: object[]; results?: string[] }>();
  let waiting = deferred();

  stack.model.reply = ({ system, messages }) => {
    // The model's server would otherwise keep every request.
    stack.model.requests.length = 0;
    if (system.startsWith("Summarize")) return { chunks: ["The gist."] };
    const asked = messages.findLast(({ role }) => role === "user").text;
    if (asked === "Wait.") return { chunks: ["Half ", "way."], holdAfter: 1, release: waiting.promise };
    const plan = plans.get(asked);
    if (plan && messages.at(-1).role === "user") return { calls: plan.calls };
    if (plan) plan.results = messages.filter(({ role }) => role === "tool").map((message) => message.text);
    return { chunks: ["Done."] };
  };

  /** One reply with `count` calls. Resolves to their results. */
  async function reply(target, count: number, name: string, args: object): Promise<string[]> {
    const message = `Plan ${plans.size}.`;
    plans.set(message, { calls: times(count, () => ({ name, args })) });
    const { body } = await user.post("/api/v1/runs", { ...target, message });
    await user.replay(body.data.run_id);
    expect(await user.run(body.data.run_id)).toMatchObject({ status: "completed" });
    expect(plans.get(message).results).toHaveLength(count);
    return plans.get(message).results;
  }

  const namespaceOf = (target) => JSON.stringify([target.agent_id, target.conversation_id, "filesystem"]);

  async function upload(target, path: string, content: Buffer): Promise<void> {
    const [head, tail] = [`{"fs_namespace":${namespaceOf(target)},"path":"${path}","content":"`, '"}'];
    const length = head.length + content.length + tail.length;
    const headers = { ...user.headers, "content-type": "application/json", "content-length": length };
    const sending = request(`${user.url}/api/v1/files/content`, { method: "PUT", headers, agent: false });
    for (const part of [head, content]) sending.write(part);
    const [response] = await once(sending.end(tail), "response");
    expect(await text(response)).toContain('"success":true');
  }

  async function withFile(megabytes: number) {
    const target = await stack.addAgent();
    await user.chat({ ...target, message: "Hello." });
    await upload(target, "/big", escapedLines(megabytes));
    return target;
  }

  /** A listed conversation of 40 messages, each of the greatest length. */
  async function longChat() {
    const { agent_id } = await stack.addAgent();
    const begun = await user.post("/api/chat/conversations", { title: "Long", client_type: "webui", agent_id });
    const target = { agent_id, conversation_id: begun.body.data.conversation._id };
    const path = `/api/chat/conversations/${target.conversation_id}`;
    let first: string;
    for (let turn = 0; turn < 40; turn++) {
      expect((await user.chat({ ...target, message: "word ".repeat(MEGABYTE / 5) })).text()).toBe("Done.");
      first ??= (await user.get(`${path}/history`)).body.data.turns[0].id;
    }
    return { target, path, first };
  }
  let chat: ReturnType<typeof longChat>;

  /** Sends them all at once, and resolves to the statuses that came back. */
  async function onLongChat(count: number, send: (long: Awaited<typeof chat>) => Promise<{ status: number }>) {
    chat ??= longChat();
    const long = await chat;
    return [...new Set(await Promise.all(times(count, async () => (await send(long)).status)))].sort();
  }

  const withServer = () => stack.addAgent({ allowed_tools: { exports: true } });
  const expectEach = (results: string[], part: string) =>
    expect(results.filter((each) => !each.includes(part))).toEqual([]);

  return {
    async "100 reads of ten lines of 20 MB"() {
      expectEach(await reply(await withFile(20), 100, "read_file", { file_path: "/big", limit: 10 }), "10\tlog entry");
    },
    async [`${scaled(40)} greps of 60 MB`]() {
      expectEach(await reply(await withFile(60), scaled(40), "grep", { pattern: "absent" }), "No matches found");
    },
    async [`${scaled(100)} MCP results of 20 MB`]() {
      expectEach(
        await reply(await withServer(), scaled(100), "exports_export", {}),
        "(20000000 characters). It is saved",
      );
    },
    async [`${scaled(40)} uploads of 50 MB`]() {
      const [target, content] = [await withFile(1), escapedLines(50)];
      await Promise.all(times(scaled(40), (index) => upload(target, `/upload${index % 4}`, content)));
    },
    async "40 unread downloads of 50 MB"() {
      const query = new URLSearchParams({ fs_namespace: namespaceOf(await withFile(50)), path: "/big" });
      const options = { headers: user.headers, agent: false };
      const open = () => once(request(`${user.url}/api/v1/files/content?${query}`, options).end(), "response");
      const [[first], ...unread] = await Promise.all(times(41, open));
      expect((await json(first)).content).toHaveLength(50 * MEGABYTE);
      for (const [response] of unread) expect(response.destroy().statusCode).toBe(200);
    },
    async "24 calls to a tool with a slow pattern"() {
      expectEach(await reply(await withServer(), 24, "exports_match", { words: `${"a".repeat(60)}!` }), "ERROR");
    },
    async [`${scaled(30)} runs of 256 subagents`]() {
      const task = { subagent_type: "general-purpose", description: "Part." };
      const runs = times(scaled(30), async () => reply(await stack.addAgent(MANY_CALLS), 256, "task", task));
      expectEach((await Promise.all(runs)).flat(), "Done.");
    },
    async "as many waiting runs as there are workers"(meanwhile: () => Promise<void>) {
      waiting = deferred();
      const streams = [];
      for (let count = 0; count < WORKERS; count++) {
        const stream = await user.openChat({ ...(await stack.addAgent(ON_WORKER)), message: "Wait." });
        // Past the user's share, a run may be refused or made to wait.
        const outcome = () => stream.status !== 200 || stream.text() === "Half " || stream.events().includes("error");
        const patience = Date.now() + 5000;
        await stack.until(() => outcome() || (count > 0 && Date.now() > patience));
        streams.push(stream);
      }
      expect(streams[0].text()).toBe("Half ");
      await meanwhile().finally(() => waiting.resolve());
      await Promise.all(streams.map(({ ended }) => ended));
    },
    async "a history that grows to 35 MB"() {
      const target = await stack.addAgent();
      for (let turn = 0; turn < 70; turn++) {
        const stream = await user.chat({ ...target, message: `${turn} ${"word ".repeat(MEGABYTE / 10)}` });
        expect(stream.text()).toBe("Done.");
      }
    },
    async [`${scaled(100)} searches of 40 MB`]() {
      expect(await onLongChat(scaled(100), () => user.get("/api/chat/search?q=absent"))).toEqual([200]);
    },
    async [`${scaled(100)} forks at the first turn of 40 MB`]() {
      const fork = ({ path, first }) => user.post(`${path}/fork`, { turn_id: first });
      expect(await onLongChat(scaled(100), fork)).toEqual([201]);
    },
    async [`${scaled(12)} forks of all of 40 MB`]() {
      expect(await onLongChat(scaled(12), ({ path }) => user.post(`${path}/fork`, {}))).toEqual([201]);
    },
    async [`${scaled(100)} pages of history of 8 MB`]() {
      expect(await onLongChat(scaled(100), ({ path }) => user.get(`${path}/history`))).toEqual([200]);
    },
    async [`${scaled(100)} edits of the first turn of 40 MB`]() {
      const edit = ({ target, first }) => user.post("/api/v1/runs", { ...target, edit: first, message: "Hello." });
      // Those that come during another's run are refused.
      expect(await onLongChat(scaled(100), edit)).toContain(202);
    },
  };
}
