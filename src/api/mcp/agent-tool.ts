// An agent as an MCP tool: how it is listed, what a call asks, and what it answers.
import type { CallToolResult, ElicitRequestFormParams, Tool } from "@modelcontextprotocol/server";
import { z } from "zod";
import { stringifyJson } from "../../common/exact-json.ts";
import type { EventFold } from "../../domain/event-fold.ts";
import type { InterruptView } from "../../domain/views.ts";
import type { RunRecord } from "../../journal/records.ts";
import type { ListedAgent } from "../../services/agents/usable.ts";
import type { Answer } from "../../tools/answers.ts";
import { formFields } from "../../tools/builtin/form-fields.ts";
import { formSchema, pauseNotice } from "../pauses.ts";
import { runTarget } from "../runs/schemas.ts";
import { messageSchema } from "../turn-fields.ts";

/** It has no field that answers an approval, since a model writes these. */
export const toolArguments = z
  .strictObject({
    message: messageSchema.optional().describe("What to ask the agent. Leave it out to get its latest answer."),
    conversation_id: runTarget.shape.conversation_id
      .optional()
      .describe("From an earlier result, to carry on that conversation. Leave it out to begin a new one."),
  })
  .refine(({ message, conversation_id }) => message?.trim() || conversation_id, "Give a `message`");

const { $schema: _dialect, ...INPUT_SCHEMA } = z.toJSONSchema(toolArguments, { io: "input" });

export function toolOf({ _id, name, description, output_schema }: ListedAgent): Tool {
  // With an id of its own, the references within the agent's schema still start from there.
  const output = output_schema && { output: { ...output_schema, $schema: undefined, $id: `urn:agent:${_id}` } };
  const properties = {
    conversation_id: { type: "string" },
    status: { type: "string", enum: ["completed", "paused"] },
    text: { type: "string" },
    ...output,
  };
  return {
    name: _id,
    title: name,
    description: description || `Asks the agent ${name ?? _id}.`,
    inputSchema: INPUT_SCHEMA as Tool["inputSchema"],
    outputSchema: { type: "object", properties, required: ["conversation_id", "status", "text"] },
  };
}

export function failedResult(text: string): CallToolResult {
  return { content: [{ type: "text", text }], isError: true };
}

export function resultOf(record: RunRecord, fold: EventFold, origin: string): CallToolResult {
  const { conversation_id } = record;
  const { status, interrupt, error, output } = fold.outcome;
  // Many clients show their model only `content`.
  const carryOn = `conversation_id: ${conversation_id}`;
  if (status !== "completed" && !interrupt) {
    return failedResult(`${error ? `${error.code}: ${error.message}` : "The run was cancelled."}\n${carryOn}`);
  }
  const text = interrupt
    ? `${pauseNotice(interrupt, record, origin)} Afterwards, call again with only the conversation_id.`
    : fold.answerText();
  const content = [text, carryOn].map((each) => ({ type: "text" as const, text: each }));
  return { content, structuredContent: { conversation_id, status, text, ...(output !== undefined && { output }) } };
}

/** Some clients accept an empty form without asking, so an approval has a field. */
const APPROVAL = {
  type: "object",
  properties: { approve: { type: "boolean", title: "Approve" }, reason: { type: "string", title: "Reason" } },
  required: ["approve"],
};

/** The forms that ask the client's user. None if MCP's forms cannot ask this. */
export function elicitationsOf(asked: InterruptView): ElicitRequestFormParams[] {
  const form = (message: string, schema: object): ElicitRequestFormParams => ({
    message,
    requestedSchema: JSON.parse(JSON.stringify(schema)),
  });
  if (asked.interrupt_type === "tool_approval") {
    return asked.tool_approvals.map(({ tool_name, tool_args }) =>
      form(`${asked.agent} asks to run ${tool_name} with ${stringifyJson(tool_args, null, 2)}`, APPROVAL),
    );
  }
  if (asked.interrupt_type !== "form_input" || asked.connect) return [];
  const hasOpenList = formFields(asked.fields).some(({ type, choices }) => type === "multiselect" && !choices);
  return hasOpenList ? [] : [form(String(asked.prompt), formSchema(asked.fields))];
}

const elicited = z.object({
  action: z.enum(["accept", "decline"]),
  content: z.record(z.string(), z.unknown()).optional(),
});

/** `responses` are by the index of their form. Undefined if the user closed one without an answer. */
export function answerFrom(asked: InterruptView, responses: Record<string, unknown> = {}): Answer | undefined {
  const given = z
    .array(elicited)
    .min(1)
    .safeParse(elicitationsOf(asked).map((_, index) => responses[index])).data;
  if (!given) return undefined;
  const values = given.map(({ action, content = {} }) => (action === "accept" ? content : undefined));
  if (asked.interrupt_type === "form_input") return { type: "form_input", values: values[0], dismissed: !values[0] };
  const decisions = values.map((form) => ({
    decision: form?.approve === true ? ("approve" as const) : ("reject" as const),
    reason: typeof form?.reason === "string" ? form.reason.slice(0, 10_000) : undefined,
  }));
  return { type: "tool_approval", decisions };
}
