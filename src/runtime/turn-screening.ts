// Applies PII rules to what a request brings besides its message, before any of it is stored.
import type { Snapshots } from "../agents/snapshots.ts";
import type { JsonObject } from "../domain/messages.ts";
import { type Screen, screenedValue } from "../domain/screen.ts";
import type { Turn } from "../domain/turn.ts";
import type { Conversation } from "../journal/conversation.ts";
import { piiRedactor, piiScreen } from "../models/policies/pii.ts";
import { type AgentReader, agentIfAny } from "../store/agent-reader.ts";
import { BEGAN_NOTE, type Began } from "./run-scope.ts";
import type { TurnAgent } from "./turn-agents.ts";

/** A client fills in `clientContext` itself. Its user could not reword that, so it is redacted and never blocked. */
export function screenedTurn(turn: Turn, { agent, edited }: TurnAgent): Turn {
  const { context, clientContext } = turn;
  return {
    ...turn,
    context: context && piiScreen(agent, edited)(context),
    clientContext: clientContext && (screenedValue(clientContext, piiRedactor(agent, edited)) as JsonObject),
  };
}

/** For the answer to the pending interrupt. If a subagent asked, its rules apply too, as it began and as it is now. */
export async function answerScreen(
  { agents, snapshots }: { agents: AgentReader; snapshots: Pick<Snapshots, "find"> },
  { agent, edited }: TurnAgent,
  { transcript, interrupt }: Conversation,
): Promise<Screen> {
  const namespace = interrupt?.namespace ?? [];
  const delegation = transcript.openCalls().find(({ call }) => call.id === namespace.at(-1));
  if (!delegation) return piiScreen(agent, edited);
  const id = String(delegation.call.args.subagent_type);
  const { snapshot } = (transcript.note(namespace, BEGAN_NOTE) ?? {}) as Partial<Began>;
  agents.forget(id);
  const subagent = await Promise.all([snapshot ? snapshots.find(id, snapshot) : undefined, agentIfAny(agents, id)]);
  return piiScreen(agent, edited, ...subagent);
}
