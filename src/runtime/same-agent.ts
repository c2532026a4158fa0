import { EngineError } from "../common/errors.ts";
import type { Agent } from "../domain/agent.ts";
import { CLOCK_SKEW_MILLISECONDS, isSuccessor } from "../domain/incarnation.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { RunRecords } from "../journal/records.ts";

/** An agent that has taken a deleted one's id must not be shown that one's conversations, or copies of them. */
export async function requireSameAgent(
  records: Pick<RunRecords, "find">,
  agent: Agent,
  { binding, latestRun }: Conversation,
): Promise<void> {
  const incarnation = binding?.agent;
  const [record] =
    incarnation === undefined && latestRun
      ? await records.find({ where: { _id: latestRun.recordId }, fields: ["created_at"] })
      : [];
  const writtenAt = record && Number(record.created_at) + (agent.harness_reuses_id ? 0 : CLOCK_SKEW_MILLISECONDS);
  if (!isSuccessor(agent, { incarnation, writtenAt })) return;
  const message = `The agent '${agent._id}' of this conversation has been deleted, and another has its id. Start a new conversation.`;
  throw new EngineError(409, message, { code: "agent_replaced" });
}
