// OpenAI's clients send a request again after a timeout or a lost connection. Its tools must not run twice.
import type { FastifyRequest } from "fastify";
import { digest } from "../../common/hash.ts";
import type { RunRecord } from "../../journal/records.ts";
import type { StatelessChats } from "../../services/runs/stateless-chats.ts";

/** The run that an earlier attempt of this request began, or else the one that `begin` gives. */
export async function beginOnce(
  { caller, headers, body }: FastifyRequest,
  chats: StatelessChats,
  begin: (clientRequestId: string, newConversationId?: string) => Promise<RunRecord>,
): Promise<RunRecord> {
  const key = headers["idempotency-key"];
  const id = `chat-${digest([key, body], "base64url")}`;
  const isRetry = key !== undefined || Number(headers["x-stainless-retry-count"]) > 0;
  const earlier = isRetry ? await chats.retriedRun(caller, id, key !== undefined) : undefined;
  // Two attempts with one key that arrive together must begin the same conversation, to meet there.
  return earlier ?? begin(id, key === undefined ? undefined : digest([caller.subject, id]).slice(0, 32));
}
