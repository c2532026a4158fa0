// Made-up turns that never leave the worker. Code is compiled as it first runs, which no user should wait for.
import { duplexPair } from "node:stream";
import { setImmediate } from "node:timers/promises";
import type { AssistantMessage, Harness, ToolResult } from "../../harnesses/contract.ts";
import { Peer } from "../peer.ts";
import { type Drive, MAX_WORKER_MESSAGE_BYTES } from "../protocol.ts";
import { LocalTurns } from "./turns.ts";

/** The first compiles. V8 optimizes in the background from about the twentieth, which would slow a real turn. */
const WHOLE_TURNS = 50;
const WORD = "rehearsal";

const DRIVE: Drive = {
  ...{ token: WORD, harnessId: WORD, agentId: WORD, conversationId: WORD, sessionId: WORD, system: WORD, prompt: WORD },
  generation: 0,
  generalPurpose: false,
  history: { kept: 0, added: [{ role: "user", text: WORD }] },
  tools: { kept: 0, added: [{ name: WORD, description: WORD, inputSchema: { type: "object", properties: {} } }] },
  model: { provider: "openai", id: WORD },
  profileId: "default",
  options: {},
  state: null,
};
const ANSWER: AssistantMessage = { role: "assistant", text: WORD };
const CALL: AssistantMessage = { ...ANSWER, calls: [{ id: WORD, name: WORD, args: {} }] };

/**
 * For a built-in harness. It plays the engine's part, so that the protocol's code is compiled too.
 * `signal` cancels the turn that is under way, with which it may reject.
 */
export async function rehearse(harness: Harness, signal?: AbortSignal): Promise<void> {
  let replies: AssistantMessage[] = [];
  const [near, far] = duplexPair();
  const workerPart = { drive: (drive: Drive) => turns.drive(harness, drive, turns.receive(drive)) };
  const enginePart = {
    callModel: () => replies.shift() ?? turns.abortAll(),
    toolResult: (): ToolResult => ({ text: WORD }),
  };
  const turns: LocalTurns = new LocalTurns(new Peer(near, workerPart, MAX_WORKER_MESSAGE_BYTES));
  const engine = new Peer(far, enginePart, MAX_WORKER_MESSAGE_BYTES);
  // Or a process that is still starting would compete with the real turn's.
  signal?.addEventListener("abort", () => turns.abortAll());

  // A harness with a limit of its own takes a process for each turn, and keeps that of a whole one.
  for (let left = harness.defaultLimit ? 0 : WHOLE_TURNS; left > 0 && !signal?.aborted; left--) {
    replies = [CALL, ANSWER];
    await engine.call("drive", DRIVE);
    // Lets the real connection be read.
    await setImmediate();
  }
  // With no reply left, this one is cancelled when it calls the model.
  if (!signal?.aborted) await engine.call("drive", DRIVE).catch(() => {});
}
