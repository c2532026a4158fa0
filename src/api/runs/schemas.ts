// The bodies and queries of the runs API. An unknown key in a body is refused.
import { z } from "zod";
import { inputFiles } from "../../attachments/screening.ts";
import type { Command, RunRequest } from "../../runtime/run-request.ts";
import type { Target } from "../../services/runs/runs.ts";
import { answerSchema } from "../../tools/gates.ts";
import { messageSchema, turnFields, turnOptionsOf } from "../turn-fields.ts";

export const runTarget = z.strictObject({
  agent_id: z
    .string()
    .min(1)
    .max(128)
    .regex(/^[A-Za-z0-9_.-]+$/),
  conversation_id: z.string().min(1).max(256),
});

export function targetOf({ agent_id, conversation_id }: z.output<typeof runTarget>): Target {
  return { agentId: agent_id, conversationId: conversation_id };
}

const NEEDED = { start: ["message"], resume: ["interrupt_id", "resume_data"] } as const;

export const createRunRequest = runTarget
  .extend({
    command: z.enum(["start", "resume"]).default("start"),
    message: messageSchema.optional().describe("It may be left out if there are `files`."),
    files: inputFiles,
    ...turnFields.shape,
    client_request_id: z.string().min(1).max(128).nullish(),
    on_conflict: z.enum(["reject", "queue", "interrupt", "steer"]).default("reject"),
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
    for (const [command, fields] of Object.entries(NEEDED)) {
      for (const field of fields) {
        const [path, input] = [[field], body[field]];
        if (command === body.command && !input && !(command === "start" && body.files?.length))
          context.addIssue({ code: "invalid_type", expected: "nonoptional", path, input });
        if (command !== body.command && input)
          context.addIssue({ code: "custom", path, message: `Only for the command '${command}'` });
      }
    }
  });

function commandOf({ message = "", files, interrupt_id, resume_data }: z.output<typeof createRunRequest>): Command {
  if (resume_data) return { kind: "resume", interruptId: interrupt_id, answer: resume_data };
  return { kind: "start", message: { role: "user", text: message }, files };
}

export function runRequestOf(body: z.output<typeof createRunRequest>): Omit<RunRequest, "caller"> {
  return {
    ...targetOf(body),
    turn: { ...turnOptionsOf(body), maxTokens: body.max_run_tokens },
    command: commandOf(body),
    clientRequestId: body.client_request_id ?? undefined,
    onConflict: body.on_conflict,
  };
}

export const runParameters = z.object({ run_id: z.string() });
export const cursor = z.coerce.number().int().min(0);
export const streamQuery = z.object({ after: cursor.default(0) });
export const eventsQuery = streamQuery.extend({ wait: z.coerce.number().min(0).max(30).default(0) });
