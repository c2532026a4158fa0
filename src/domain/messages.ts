// What is said in a conversation, in the one form that every harness and every model provider is mapped to.

import type { AlreadyRan } from "./views.ts";

export type JsonObject = Record<string, unknown>;

export interface Attachment {
  name?: string;
  mimeType: string;
  /** Where the engine keeps the bytes. The transcript holds only this. */
  key?: string;
  /** The subject of whoever attached it, if an edit has kept it in someone else's message. */
  author?: string;
  /** A reference that is handed to the provider as it is. */
  uri?: string;
  /** The bytes in base64, present only on the way to a provider. */
  data?: string;
}

/** A file that came with a message, and that the model does not get. */
export interface RefusedFile extends Pick<Attachment, "name" | "mimeType"> {
  why: string;
}

export interface UserMessage {
  role: "user";
  text: string;
  attachments?: Attachment[];
  refused?: RefusedFile[];
  /** Its sender's subject, if that may be someone other than the conversation's owner. Erasing a user goes by it. */
  author?: string;
  /** What the engine tells the model with it. The transcript appends this to `text`; people are not shown it. */
  note?: string;
  /** Once the transcript has appended notes to `text`, where they begin. A program is given only what comes before. */
  noteFrom?: number;
  /** Set on the message that begins a branch. The model is told of these calls with it. */
  alreadyRan?: AlreadyRan;
  /** Written by the engine for the model, not by the user. */
  synthetic?: boolean;
  /** Set on a synthetic message that asks for the answer again, since it did not fit the output schema. */
  asksRepair?: boolean;
  /** Sent during a turn, and so begins none. */
  steers?: boolean;
  /** Set on a summary: how many messages it stands for. */
  summarizes?: number;
}

export interface ToolCall {
  /** The provider's id, unless the conversation already had a call with that id. */
  id: string;
  name: string;
  args: JsonObject;
  /** What the model sent, if that was no JSON object. `args` is then empty, and the call never runs. */
  malformedArgs?: string;
}

/** Reasoning in a provider's own form. It goes back only to the provider that signed it. */
export interface SignedReasoning {
  provider: string;
  blocks: unknown[];
}

export interface AssistantMessage {
  role: "assistant";
  text: string;
  calls?: ToolCall[];
  reasoning?: SignedReasoning;
  /** The run stopped while the model was still writing this. */
  cutShort?: boolean;
  /** A program printed it. Until the last piece, each is `cutShort`, and the transcript joins them. */
  printed?: boolean;
}

export interface ToolResult {
  text: string;
  isError?: boolean;
  /** Set if the engine wrote this in place of the tool's result: the call may have taken effect, or it never began. */
  outcome?: "unknown" | "abandoned";
  /** Files that the tool returned, such as images. They are kept and sent to the model as a user's files are. */
  attachments?: Attachment[];
}

export interface ToolMessage extends ToolResult {
  role: "tool";
  callId: string;
  name: string;
}

export type Message = UserMessage | AssistantMessage | ToolMessage;

export interface ToolDescriptor {
  name: string;
  description: string;
  /** JSON Schema of the arguments. Keep the same object from turn to turn: what is derived from it is cached by it. */
  inputSchema: JsonObject;
}

/** The ids of the `task` calls that lead to a subagent. The top-level agent's is empty. */
export type Namespace = readonly string[];
