// Notifications in the chaos run: a receiver that often refuses, and what it must have got by the end.
import { saveAgent } from "../programs/sites.ts";
import { startReceiver } from "../support/receiver.ts";
import { createDice } from "./support.ts";

const ENDINGS = ["paused", "completed", "failed", "cancelled"];

export async function startNotified(replica) {
  const receiver = await startReceiver();
  const dice = createDice("receiver");
  const refused = new Set<string>();
  /** By run: each id and type under which it was told of. */
  const arrived = new Map<string, Set<string>>();
  receiver.answer = ({ headers: { "webhook-id": id }, body }) => {
    receiver.requests.length = 0;
    // Only once for each, so that the run need not wait out a long backoff.
    if (!refused.has(id) && dice.chance(0.2)) {
      refused.add(id);
      return { status: 503 };
    }
    arrived.set(body.data.run_id, (arrived.get(body.data.run_id) ?? new Set()).add(`${body.type} ${id}`));
  };
  const notify = [{ on: ENDINGS, url: `${receiver.url}/runs` }];
  const { agent_id } = await saveAgent(replica, {
    system_prompt: "You are an example.",
    harness: { id: "native" },
    allowed_tools: { bank: true },
    interrupt_on: { bank: { pay: true } },
    notify,
  });

  return {
    agent: { id: agent_id },
    notify,
    close: receiver.close,
    /** The runs that were not told of under exactly one id. `ending` is the type that it must have, where that is known. */
    faults: (runs: { id: string; ending?: string }[]) =>
      runs.flatMap(({ id, ending = "" }) => {
        const told = [...(arrived.get(id) ?? [])];
        return told.length === 1 && told[0].startsWith(ending) ? [] : [`${id} was told of as [${told}]`];
      }),
  };
}
