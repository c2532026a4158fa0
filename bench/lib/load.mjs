// Sends turns to a server, checks every answer, and reads what they cost.
import { randomUUID } from "node:crypto";
import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { createParser } from "eventsource-parser";
import { cpuOf } from "./processes.mjs";
import { median } from "./statistics.mjs";
import { wordsOf } from "./surroundings.mjs";

/**
 * @typedef {import("eventsource-parser").EventSourceMessage} StreamEvent
 * @typedef {{ agent: string, conversation: string, message: string }} Ask
 *
 * @typedef {object} Server
 * @property {string} url
 * @property {number} pid
 * @property {number[]} [pids] With its database, where that is another process.
 * @property {(ask: Ask) => { path: string, body: object, headers?: object, streamAt?: Function }} request `streamAt` gives
 *   the path of the stream, where the answer to the request is JSON.
 * @property {(client: number) => object} [headersOf]
 * @property {(event: StreamEvent) => string} textOf
 * @property {(events: StreamEvent[]) => boolean} isComplete
 * @property {boolean} [asksDecisions] It must ask the decision service in every turn.
 * @property {number} [auditMilliseconds] How long after a tool call it may still be recording it. That CPU counts too.
 * @property {() => Promise<void>} [rest] Waits for work that it puts off, so that the next figure is not charged for it.
 * @property {() => Promise<number>} [storedBytes]
 * @property {() => Promise<void>} stop
 */

const connections = new Agent({ keepAlive: true, maxFreeSockets: 2000, timeout: 4000 });

/** @type {(text: string) => StreamEvent[]} */
export function eventsOf(text) {
  const events = [];
  createParser({ onEvent: (event) => events.push(event) }).feed(text);
  return events;
}

/** Only notes when each part came. Parsing waits until the load is over, so that it takes no CPU from the server. */
async function record(server, ask, client) {
  const { path, body, headers: own, streamAt } = server.request(ask);
  const headers = { "content-type": "application/json", ...own, ...server.headersOf?.(client) };
  const began = performance.now();
  const send = (method, to, payload) =>
    new Promise((resolve, reject) => {
      const parts = [];
      const call = request(server.url + to, { method, agent: connections, headers }, (response) => {
        response.setEncoding("utf8").on("data", (text) => parts.push({ text, at: performance.now() - began }));
        response.on("end", () => resolve(parts)).on("error", reject);
      });
      call.on("error", reject).end(payload);
    });
  const parts = await send("POST", path, JSON.stringify(body));
  return streamAt ? send("GET", streamAt(JSON.parse(parts.map(({ text }) => text).join("")))) : parts;
}

/** When the first and the last text came. Throws unless the answer is `expected`. */
function check(server, parts, expected) {
  const events = [];
  const arrivals = [];
  let answer = "";
  let now = 0;
  const parser = createParser({
    onEvent(event) {
      events.push(event);
      const text = server.textOf(event);
      if (text) arrivals.push(now);
      answer += text;
    },
  });
  for (const { text, at } of parts) {
    now = at;
    parser.feed(text);
  }
  if (answer === expected && server.isComplete(events)) return { first: arrivals[0], last: arrivals.at(-1) };
  const ending = parts.map(({ text }) => text).join("");
  throw new Error(`A wrong answer: "${answer.slice(0, 200)}". The stream ends: ${ending.slice(-600)}`);
}

/**
 * @param {import("./surroundings.mjs").Surroundings} surroundings
 * @param {Server} server
 * @param {{ turns: number, clients: number, tokens: number, gap?: number, toolCalls?: number } & Partial<Ask>} work
 * @returns {Promise<{ cpu: number, first: number, last: number }>} In milliseconds: CPU per turn, the median time to
 *   the first text, and the longest time to the last.
 */
export async function runTurns(surroundings, server, work) {
  const { turns, clients, tokens, gap, toolCalls = 0, message = "Go on." } = work;
  const words = wordsOf(tokens);
  surroundings.script = { words, gap, toolCalls };
  Object.assign(surroundings, { toolCalls: 0, decisions: 0 });
  const agent = work.agent ?? (toolCalls > 0 ? "tools" : "plain");
  const spent = () => cpuOf(server.pids ?? [server.pid]);
  const recordings = [];
  const before = spent();
  let left = turns;
  await Promise.all(
    Array.from({ length: clients }, async (_, client) => {
      while (left-- > 0) {
        const conversation = work.conversation ?? randomUUID();
        recordings.push(await record(server, { agent, conversation, message }, client));
      }
    }),
  );
  if (toolCalls > 0) await sleep(server.auditMilliseconds ?? 0);
  const cpu = (spent() - before) / turns;
  const times = recordings.map((parts) => check(server, parts, words.join("")));
  if (surroundings.toolCalls !== turns * toolCalls) throw new Error(`${surroundings.toolCalls} tool calls were made`);
  if (server.asksDecisions && surroundings.decisions < turns) throw new Error("A turn was not authorized");
  return { cpu, first: median(times.map(({ first }) => first)), last: Math.max(...times.map(({ last }) => last)) };
}
