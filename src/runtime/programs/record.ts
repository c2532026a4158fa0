// What a turn keeps of the requests that its programs and commands make, so that it can answer them again.
import type { ToolCall } from "../../domain/messages.ts";
import type { RelayedReply } from "../../models/relay/host.ts";
import type { HeaderList } from "../../sandboxes/network/host.ts";
import type { Fingerprint } from "./fingerprint.ts";

/** Small bodies are in the journal. `key` names a larger one among the conversation's files. */
export type StoredBody = { text: string } | { base64: string } | { key: string };

interface StoredAnswer {
  status: number;
  headers: HeaderList;
  body: StoredBody;
}

export const SETUP = "setup";

interface Recorded extends Fingerprint {
  id: number;
  /** What made the request, unless the program itself did: `setup`, or the id of the call that ran a command. */
  by?: string;
}

export interface ModelRecord extends Recorded {
  wire: "model";
  reply: Omit<RelayedReply, "calls">;
  /** Each under the provider's id. One that the transcript holds has only `callId`, its id there. */
  calls: (ToolCall | { id: string; callId: string })[];
  /** A digest of its path, and of the names of the tools that the request offered. */
  tools: string;
  /** Another model call was under way at the same time, so the order of the two may differ in a replay. */
  overlapped?: boolean;
  /** A coding harness's main thread asked for it. */
  isMain?: boolean;
}

/** A call of one of the agent's tools, or an HTTP request that may change something. The transcript has its outcome. */
export interface CallRecord extends Recorded {
  wire: "call";
  callId: string;
  varying?: string[];
  readOnly?: boolean;
  /** Kept if it has to wait for approval, since those very bytes are what is then sent. */
  request?: { method: string; url: string; headers: HeaderList; body: StoredBody };
  answer?: StoredAnswer;
}

export interface ReadRecord extends Recorded {
  wire: "read";
  answer?: StoredAnswer;
  /** Of the body, in place of an answer that is too large to keep. */
  hash?: string;
}

export type ExchangeRecord = ModelRecord | CallRecord | ReadRecord;

export function callIdsOf(record: ExchangeRecord): string[] {
  if (record.wire === "model") return record.calls.flatMap((call) => ("callId" in call ? [call.callId] : []));
  return record.wire === "call" ? [record.callId] : [];
}
