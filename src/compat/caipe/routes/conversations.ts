// The conversation routes that CAIPE's clients know.
import { z } from "zod";
import type { App } from "../../../api/app.ts";
import { targetOf } from "../../../api/runs/schemas.ts";
import { type Interrupt, viewInterrupt } from "../../../domain/interrupt.ts";
import type { ChatConversations } from "../services/chat-conversations.ts";
import { chatTarget } from "./chat-schemas.ts";
import { envelope, envelopeOf } from "./envelope.ts";

const params = chatTarget.pick({ conversation_id: true });
const querystring = chatTarget.pick({ agent_id: true });
const jsonObject = z.looseObject({});

const interruptStateSchema = chatTarget.extend({
  has_pending_interrupt: z.boolean(),
  interrupt_data: z
    .object({
      type: z.enum(["form_input", "tool_approval", "client_tools"]),
      interrupt_id: z.string(),
      prompt: z.string(),
      fields: z.array(jsonObject),
      tool_name: z.string().nullable(),
      tool_args: jsonObject.nullable(),
      allowed_decisions: z.array(z.string()).nullable(),
      tool_approvals: z.array(jsonObject).nullable(),
      tool_calls: z.array(jsonObject).optional(),
    })
    .nullable(),
});

type InterruptData = z.output<typeof interruptStateSchema>["interrupt_data"];

/** Clients expect a form to have an approval's keys too, and the other way round, with empty values. */
function interruptData(interrupt: Interrupt): InterruptData {
  const { interrupt_type: type, agent: _agent, namespace: _namespace, ...view } = viewInterrupt(interrupt);
  const approval = { tool_name: null, tool_args: null, allowed_decisions: null, tool_approvals: null };
  return { type, prompt: "", fields: [], ...approval, ...view } as InterruptData;
}

const SCHEMAS = {
  interruptState: {
    summary: "The form or approval that is pending",
    params,
    querystring,
    response: { 200: interruptStateSchema },
  },
  metadata: {
    summary: "List a conversation in CAIPE's sidebar",
    params,
    querystring,
    response: { 200: params.extend({ success: z.boolean(), created: z.boolean() }) },
  },
  clear: {
    summary: "Erase a conversation's history and files (admins)",
    params,
    response: {
      200: envelopeOf(
        params.extend({ checkpoints_deleted: z.number(), writes_deleted: z.number(), files_deleted: z.number() }),
      ),
    },
  },
};

interface Parts {
  conversations: ChatConversations;
}

/** The console's API has this route too, under its own `prefix`. */
export function interruptStateRoute(app: App, { conversations }: Parts, prefix = "/api/v1"): void {
  const path = `${prefix}/conversations/:conversation_id/interrupt-state`;
  app.get(path, { schema: SCHEMAS.interruptState }, async ({ params, query, caller }) => {
    const named = { ...params, ...query };
    const interrupt = await conversations.pendingInterrupt(caller, targetOf(named));
    const data = interrupt ? interruptData(interrupt) : null;
    return { ...named, has_pending_interrupt: data !== null, interrupt_data: data };
  });
}

export function conversationRoutes(app: App, { conversations }: Parts): void {
  const path = "/api/v1/conversations/:conversation_id";

  interruptStateRoute(app, { conversations });

  app.post(`${path}/metadata`, { schema: SCHEMAS.metadata }, async ({ params, query, caller }) => {
    const created = await conversations.addToSidebar(caller, targetOf({ ...params, ...query }));
    return { success: true, ...params, created };
  });

  app.post(`${path}/clear`, { schema: SCHEMAS.clear }, async ({ params, caller }) => {
    const { checkpoints, writes, files } = await conversations.clear(caller, params.conversation_id);
    return envelope({ ...params, checkpoints_deleted: checkpoints, writes_deleted: writes, files_deleted: files });
  });
}
