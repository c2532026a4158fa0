// The bodies and queries of the runs API. An unknown key in a body is refused.
import { z } from "zod";
import { inputFiles } from "../../attachments/screening.ts";
import { agentIdSchema } from "../../domain/agent.ts";
import { TURN_ID } from "../../domain/branches.ts";
import type { Command, RunRequest, Start } from "../../runtime/run-request.ts";
import type { Target } from "../../services/runs/runs.ts";
import { answerSchema } from "../../tools/answers.ts";
import { clientToolsSchema } from "../../tools/client-tools.ts";
import { messageSchema, turnFields, turnOptionsOf } from "../turn-fields.ts";

export const runTarget = z.strictObject({
  agent_id: agentIdSchema,
  conversation_id: z.string().min(1).max(256),
});

export function targetOf({ agent_id, conversation_id }: z.output<typeof runTarget>): Target {
  return { agentId: agent_id, conversationId: conversation_id };
}

export const turnId = z.string().regex(TURN_ID, "Expected the `id` of a turn in the conversation's history");

/** By field, the kind of branch that it asks for. */
const BRANCHES = { edit: "edit", regenerate: "regenerate", branch: "continue" } as const;
const BRANCH_FIELDS = Object.keys(BRANCHES) as (keyof typeof BRANCHES)[];

const NEEDED = { start: ["message"], resume: ["interrupt_id", "resume_data"] } as const;

export const createRunRequest = runTarget
  .extend({
    command: z.enum(["start", "resume"]).default("start"),
    message: messageSchema
      .optional()
      .describe("It may be left out if there are `files`, and be empty if an `edit` keeps some."),
    files: inputFiles,
    edit: turnId
      .optional()
      .describe("Puts `message` in this turn's place, on a new branch. Without `files`, it keeps that turn's."),
    regenerate: turnId.optional().describe("Sends this turn's message again, on a new branch."),
    branch: turnId.optional().describe("Sends `message` at the end of the newest branch that has this turn."),
    ...turnFields.shape,
    client_request_id: z.string().min(1).max(128).nullish(),
    on_conflict: z.enum(["reject", "queue", "interrupt", "steer"]).default("reject"),
    must_exist: z
      .boolean()
      .optional()
      .describe("Answers 404 if the conversation has no turns, so that one which was deleted is not begun anew."),
    client_tools: clientToolsSchema.optional(),
    max_run_tokens: z.int().min(1).optional(),
    interrupt_id: z.string().min(1).max(128).optional(),
    resume_data: answerSchema.optional(),
  })
  .superRefine((body, context) => {
    if (body.command === "resume" && (body.on_conflict === "interrupt" || body.on_conflict === "steer"))
      context.addIssue({
        code: "custom",
        path: ["on_conflict"],
        message: `Only a new message can ${body.on_conflict} a run`,
      });
    const [branching, ...others] = BRANCH_FIELDS.filter((field) => body[field]);
    const refuse = (message: string): void => context.addIssue({ code: "custom", path: [branching ?? ""], message });
    if (others.length > 0) refuse("Give only one of `edit`, `regenerate` and `branch`");
    if (branching && (body.command !== "start" || (body.on_conflict === "steer" && !body.branch)))
      refuse(`\`${branching}\` is only for a message that begins a turn`);
    if (body.regenerate && (body.message || body.files)) refuse("`regenerate` takes no message or files. Use `edit`");
    const needsNoText = body.files?.length || body.regenerate || (body.edit && body.message === "" && !body.files);
    for (const [command, fields] of Object.entries(NEEDED)) {
      for (const field of fields) {
        const [path, input] = [[field], body[field]];
        if (command === body.command && !input && !(command === "start" && needsNoText))
          context.addIssue({ code: "invalid_type", expected: "nonoptional", path, input });
        if (command !== body.command && input)
          context.addIssue({ code: "custom", path, message: `Only for the command '${command}'` });
      }
    }
  });

type RunBody = z.output<typeof createRunRequest>;

function branchOf(body: RunBody): Start["branch"] {
  const field = BRANCH_FIELDS.find((name) => body[name]);
  return field && { kind: BRANCHES[field], turnId: body[field] as string };
}

function commandOf(body: RunBody): Command {
  const { message = "", files, interrupt_id, resume_data } = body;
  if (resume_data) return { kind: "resume", interruptId: interrupt_id, answer: resume_data };
  return { kind: "start", message: { role: "user", text: message }, files, branch: branchOf(body) };
}

export function runRequestOf(body: RunBody): Omit<RunRequest, "caller"> {
  return {
    ...targetOf(body),
    turn: { ...turnOptionsOf(body), maxTokens: body.max_run_tokens, clientTools: body.client_tools },
    command: commandOf(body),
    clientRequestId: body.client_request_id ?? undefined,
    onConflict: body.on_conflict,
    mustExist: body.must_exist,
  };
}

export const runParameters = z.object({ run_id: z.string() });
export const cursor = z.coerce.number().int().min(0);
export const streamQuery = z.object({ after: cursor.default(0) });
export const eventsQuery = streamQuery.extend({ wait: z.coerce.number().min(0).max(30).default(0) });
