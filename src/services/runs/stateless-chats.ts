// Chats whose client sends all its messages each time, and no conversation id. Such a chat is recognized by a digest
// of its messages, so that it keeps its tool results and files, and each message is stored once.
import { randomUUID } from "node:crypto";
import type { InputFile } from "../../attachments/screening.ts";
import { DAY_MILLISECONDS } from "../../common/day.ts";
import { digest } from "../../common/hash.ts";
import type { Log } from "../../common/log.ts";
import type { Caller } from "../../domain/caller.ts";
import { isSuccessor } from "../../domain/incarnation.ts";
import type { RunRecord, RunRecords } from "../../journal/records.ts";
import { type AgentReader, agentIfAny } from "../../store/agent-reader.ts";

export interface ListedMessage {
  role: string;
  text: string;
  files: InputFile[];
}

/** It includes the caller, so nobody can find another's conversation by repeating their messages. */
function chatDigest({ subject }: Caller, agentId: string, messages: readonly ListedMessage[]): string {
  const spoken = messages.filter(({ role }) => role === "user" || role === "assistant");
  return digest([subject, agentId, spoken.map(({ role, text, files }) => [role, text.trim(), files])]);
}

/** The official clients wait for at most 8 s before they retry. */
const RETRY_WITHIN_MILLISECONDS = 10_000;
const SEARCHED_MILLISECONDS = DAY_MILLISECONDS;

export class StatelessChats {
  constructor(private readonly parts: { records: RunRecords; agents: AgentReader; log: Log }) {}

  /**
   * The id of the conversation that the last user message continues, or a new id. A match is used up by the first
   * request that finds it, so a regenerated or edited message branches into a new conversation.
   */
  async conversationFor(
    caller: Caller,
    agentId: string,
    messages: readonly ListedMessage[],
    newId: string = randomUUID(),
  ): Promise<string> {
    const { records, agents } = this.parts;
    const isUsers = ({ role }: ListedMessage): boolean => role === "user";
    const earlier = messages.slice(0, messages.findLastIndex(isUsers));
    if (!earlier.some(isUsers)) return newId;
    const chat_digest = chatDigest(caller, agentId, earlier);
    const [record] = await records.find({ where: { chat_digest }, limit: 1 });
    const agent = record && (await agentIfAny(agents, agentId));
    if (agent && isSuccessor(agent, { writtenAt: record.created_at })) return newId;
    const isOurs = record && (await records.update({ _id: record._id, chat_digest }, { chat_digest: undefined }));
    return isOurs ? record.conversation_id : newId;
  }

  /**
   * For a request that says it is a retry: the run that its earlier attempt began, if that arrived. A run that ended
   * longer ago than a client waits to retry was for another request with the same messages, unless the id `isUnique`.
   */
  async retriedRun({ subject }: Caller, client_request_id: string, isUnique = false): Promise<RunRecord | undefined> {
    const now = Date.now();
    const where = {
      owner_subject: subject,
      client_request_id,
      created_at: { $gt: new Date(now - SEARCHED_MILLISECONDS) },
    };
    const [record] = await this.parts.records.find({ where, sort: { created_at: -1 }, limit: 1 });
    return !isUnique && record?.status && now - Number(record.updated_at) > RETRY_WITHIN_MILLISECONDS
      ? undefined
      : record;
  }

  /** Lets the chat's next request find this run's conversation. `messages` end with the run's answer. */
  async remember(caller: Caller, record: RunRecord, messages: readonly ListedMessage[]): Promise<void> {
    const { records, log } = this.parts;
    await records
      .update({ _id: record._id }, { chat_digest: chatDigest(caller, record.agent_id, messages) })
      .catch((error: unknown) => log.warn({ err: error }, "A chat's next message will begin a new conversation"));
  }
}
