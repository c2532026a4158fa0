// AG-UI 1.0. A thread is a conversation.
import { z } from "zod";
import type { InputFile } from "../../attachments/screening.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { digest } from "../../common/hash.ts";
import type { TurnOptions } from "../../domain/turn.ts";
import type { Command, RunRequest } from "../../runtime/run-request.ts";
import type { ListedMessage } from "../../services/runs/stateless-chats.ts";
import { refuseAnswer } from "../../tools/answers.ts";
import { clientToolsSchema } from "../../tools/client-tools.ts";
import type { App } from "../app.ts";
import { contextOf, fileAt, listedMessage, MAX_MESSAGES, sinceAgentSpoke, startOf } from "../message-list.ts";
import { type Offer, readOffer } from "../offered-tools.ts";
import { answerPause, type ProtocolParts } from "../protocols.ts";
import { answerOf, type PauseAnswer } from "../replies.ts";
import { EVENT_STREAM } from "../responses.ts";
import { runTarget } from "../runs/schemas.ts";
import { parseRequest } from "../validation.ts";
import { callInterruptId, createAguiEncoder } from "./encoder.ts";

const jsonObject = z.record(z.string(), z.unknown());

const part = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({
    type: z.enum(["image", "audio", "video", "document"]),
    source: z.object({ type: z.enum(["data", "url", "file"]), value: z.string(), mimeType: z.string().nullish() }),
  }),
]);

const message = z.object({
  role: z.string(),
  /** A message with the role `activity` has an object as its content. */
  content: z.union([z.string(), z.array(part), jsonObject]).nullish(),
  toolCalls: z.array(z.object({ id: z.string() })).nullish(),
  toolCallId: z.string().nullish(),
  error: z.string().nullish(),
  subagentRunId: z.string().nullish(),
});

const resumeEntry = z.object({
  interruptId: z.string().max(256),
  status: z.enum(["resolved", "cancelled"]),
  payload: z.unknown().optional(),
});

const runInput = z.object({
  threadId: runTarget.shape.conversation_id,
  runId: z.string().max(256),
  messages: z.array(message).max(MAX_MESSAGES).default([]),
  context: z.array(z.object({ description: z.string(), value: z.string() })).nullish(),
  state: z.unknown().optional(),
  tools: z
    .array(z.looseObject({ name: z.string() }))
    .nullish()
    .describe("Used if the agent has `client_tools`."),
  resume: z.array(resumeEntry).max(1000).nullish(),
});

const approval = z.object({
  approved: z.boolean(),
  reason: z.string().max(10_000).nullish(),
  editedArgs: jsonObject.nullish(),
});

type ResumeEntry = z.output<typeof resumeEntry>;

function readPart(given: z.output<typeof part>): string | InputFile {
  if (given.type === "text") return given.text;
  const { type, value, mimeType } = given.source;
  const mime_type = mimeType ?? (given.type === "image" ? "image/jpeg" : "application/octet-stream");
  return type === "data" ? { mime_type, data: value } : fileAt(value, mime_type);
}

function readMessage({ role, content, subagentRunId }: z.output<typeof message>): ListedMessage {
  const parts = Array.isArray(content) ? content.map(readPart) : typeof content === "string" ? [content] : [];
  return listedMessage(subagentRunId ? "subagent" : role, parts);
}

function resumeOf(entries: ResumeEntry[]): Command {
  const payloadOf = <Payload>(schema: z.ZodType<Payload>, entry: ResumeEntry): Payload =>
    parseRequest(schema, entry.payload, ["body", "resume", String(entries.indexOf(entry)), "payload"]);
  const first = entries[0] as ResumeEntry;
  const interruptId = first.interruptId.split(":", 1)[0] as string;
  if (entries.length === 1 && first.interruptId === interruptId) {
    const form = first.status === "cancelled" ? { dismissed: true } : { values: payloadOf(jsonObject, first) };
    return { kind: "resume", interruptId, answer: { type: "form_input", ...form } };
  }
  const decisions = entries.map((_, index) => {
    const id = callInterruptId(interruptId, index);
    const entry = entries.find((given) => given.interruptId === id) ?? refuseAnswer(`\`resume\` does not answer ${id}`);
    const { approved, editedArgs, reason } =
      entry.status === "resolved" ? payloadOf(approval, entry) : { approved: false };
    if (approved && editedArgs) return { decision: "edit", edited_args: editedArgs, reason } as const;
    return { decision: approved ? "approve" : "reject", reason } as const;
  });
  return { kind: "resume", interruptId, answer: { type: "tool_approval", decisions } };
}

type RunInput = z.output<typeof runInput>;

function optionsOf(
  { context, state }: RunInput,
  messages: readonly ListedMessage[],
  { tools, warnings }: Offer,
): TurnOptions {
  const facts = context?.map(({ description, value }) => `${description}: ${value}`) ?? [];
  // Clients send an empty object when they keep no state.
  const shared = stringifyJson(state ?? {});
  if (shared !== "{}") facts.push(`The app's state: ${shared}`);
  const offered = tools.length > 0 ? { clientTools: tools } : undefined;
  const bestEffort = offered || warnings.length > 0 ? { warnings } : undefined;
  return { context: contextOf(messages, facts), ...offered, bestEffort };
}

/** What the client's own tools gave, since the agent last spoke. */
function resultsOf({ messages }: RunInput): PauseAnswer | undefined {
  return answerOf(
    sinceAgentSpoke(messages).flatMap((given) => {
      const result = given.error ? { output: given.error, is_error: true } : { output: readMessage(given).text };
      return given.toolCallId ? [{ id: given.toolCallId, result }] : [];
    }),
  );
}

function requestOf(
  input: RunInput,
  messages: readonly ListedMessage[],
  turn: TurnOptions,
): Omit<RunRequest, "caller" | "agentId"> {
  const common = { conversationId: input.threadId, turn };
  const resume = input.resume ?? [];
  const [before, last] = [input.messages.at(-2), input.messages.at(-1)];
  const hasNewMessage = last?.role === "user" && before?.toolCalls?.length;
  if (resume.length > 0 && !hasNewMessage) return { ...common, command: resumeOf(resume) };
  // A new message declines the pending question, so it may come with `cancelled` entries but with no answer.
  if (resume.some(({ status }) => status === "resolved"))
    refuseAnswer("Answer the interrupt first, then send the message");
  const command = { ...startOf(messages), results: resultsOf(input) };
  const clientRequestId = digest([input.runId, messages.length, command.message]);
  return { ...common, command, clientRequestId, onConflict: "queue" };
}

export function aguiRoutes(app: App, { runs, turns, usable }: ProtocolParts): void {
  const params = z.object({ agent_id: z.string() });
  const schema = { summary: "Run an agent over AG-UI 1.0", params, body: runInput, response: EVENT_STREAM };

  app.post("/api/v1/agui/:agent_id", { schema }, async ({ params, body, caller }, reply) => {
    const agentId = params.agent_id;
    const messages = body.messages.map(readMessage);
    const parseTools = () => parseRequest(clientToolsSchema, body.tools ?? [], ["body", "tools"]);
    const turn = optionsOf(body, messages, await readOffer(usable, caller, agentId, parseTools));
    const results = body.messages.at(-1)?.role === "tool" && !body.resume?.length ? resultsOf(body) : undefined;
    const record = results
      ? await answerPause(turns, caller, agentId, results, turn)
      : (await runs.admit({ caller, agentId, ...requestOf(body, messages, turn) })).record;
    const shown = record.turn_id ? body.messages.flatMap(({ toolCalls }) => toolCalls ?? []) : [];
    const encoder = createAguiEncoder(body, record.run_id, new Set(shown.map(({ id }) => id)));
    reply.header("x-harness-run-id", record.run_id).header("x-harness-id", record.harness_id);
    await app.streams.send(reply, encoder, (reader) => runs.follow(record, 0, reader));
  });
}
