// Made-up turns that never leave the worker. An SDK's code is compiled as it first runs, which no user should wait for.
import type { Harness, Turn } from "../../harnesses/contract.ts";

/** The first compiles. After a few more, a turn is near its usual speed. */
const TURNS = 5;
const WORD = "rehearsal";

function madeUpTurn(harness: Harness): Turn {
  let steps = 0;
  const reply: Turn["reportModel"] & Turn["callModel"] = async () => ({
    role: "assistant",
    text: WORD,
    calls: steps++ === 0 ? [{ id: WORD, name: WORD, args: {} }] : undefined,
  });
  return {
    ...{ agentId: WORD, conversationId: WORD, sessionId: WORD, system: WORD, prompt: WORD },
    generalPurpose: false,
    history: [{ role: "user", text: WORD }],
    tools: [{ name: WORD, description: WORD, inputSchema: { type: "object", properties: {} } }],
    model: { provider: "openai", id: WORD },
    profileId: "default",
    options: harness.options.parse({}) as Turn["options"],
    state: null,
    signal: new AbortController().signal,
    callModel: reply,
    reportModel: reply,
    toolResult: async () => ({ text: WORD }),
    saveState() {},
    stopAtLimit() {},
  };
}

/** For a built-in harness. One whose turns are heavy, since each takes a process, gains nothing. */
export async function rehearse(harness: Harness): Promise<void> {
  if (harness.defaultLimit) return;
  for (let turn = 0; turn < TURNS; turn++) await harness.drive(madeUpTurn(harness));
}
