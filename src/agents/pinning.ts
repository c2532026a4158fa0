// An edit never moves a conversation to another harness by accident.
import { EngineError } from "../common/errors.ts";
import type { Agent } from "../domain/agent.ts";
import { CODING_HARNESSES } from "../domain/coding.ts";
import type { Binding } from "../domain/facts.ts";
import { PROGRAM } from "../domain/program.ts";
import type { Harnesses } from "../harnesses/harnesses.ts";
import { takesModel } from "./validation/harness.ts";

export type Pin = NonNullable<Binding["pin"]>;

/**
 * The transcript is the engine's, so any two harnesses that have passed the conformance kit can share it. A
 * coding harness adds only messages to it, and is told the rest in a message.
 */
export function canTransfer(harnesses: Harnesses, from: string, to: string): boolean {
  return [from, to].every((id) => CODING_HARNESSES.includes(id) || harnesses.find(id)?.certification === "certified");
}

function suits(harnesses: Harnesses, { harness, model }: Agent, pinnedId: string): boolean {
  const providersOf = (id: string): string[] | undefined => harnesses.find(id)?.harness.providers;
  if (!takesModel(providersOf(pinnedId), model)) return false;
  // A blank, or a model that is ignored, would mean something else on another harness.
  const meansTheSame = Boolean(model.provider.trim() && model.id.trim()) && providersOf(harness.id)?.length !== 0;
  return harness.id === pinnedId || meansTheSame;
}

/** What a conversation runs on from now on. `midRun` is for a run that has begun, which no policy interrupts. */
export function nextPin(harnesses: Harnesses, agent: Agent, pin: Pin | undefined, midRun = false): Pin {
  const own = { harness: agent.harness, model: agent.model };
  if (!pin) return own;
  const [from, to] = [pin.harness.id, agent.harness.id];
  const policy = from === to || midRun ? "pin" : agent.harness.conversation_policy;
  if (policy === "new_conversation") {
    const message = `This conversation began on '${from}', and the agent now runs on '${to}'. Start a new conversation.`;
    throw new EngineError(409, message, { code: "harness_session_conflict" });
  }
  // A program is the whole agent: the old one is gone with its version, and an old harness would have no prompt.
  if (from !== to && !midRun && [from, to].includes(PROGRAM)) return own;
  if (policy === "certified_transfer" && canTransfer(harnesses, from, to)) return own;
  return { harness: pin.harness, model: suits(harnesses, agent, from) ? agent.model : pin.model };
}
