// What starts an agent's turn when nobody is typing: a schedule, or a request to a webhook.
import { z } from "zod";
import type { Caller } from "./caller.ts";

const SIGNATURES = ["github", "slack", "standard"] as const;
export type Signature = (typeof SIGNATURES)[number];

const triggerIdSchema = z.string().regex(/^\w[\w-]{0,63}$/, "An id is 1 to 64 letters, digits, '_' or '-'");

const webhookSchema = z.object({
  verify: z
    .enum(["bearer", ...SIGNATURES])
    .default("bearer")
    .describe("`bearer` takes an API key or a token. The others check that sender's signature."),
  secret: z.string().max(512).optional().describe(`For a signature: \`\${secret:NAME}\`.`),
  callers: z
    .array(z.string().min(1).max(512))
    .max(100)
    .optional()
    .describe("For `bearer`: who may call besides the agent's editors. Service accounts as `TEAM/NAME`, or subjects."),
});

export const triggerSchema = z.object({
  id: triggerIdSchema,
  enabled: z.boolean().optional().describe("False turns it off."),
  schedule: z.string().max(256).optional().describe("A cron line, such as `0 8 * * 1-5`."),
  time_zone: z.string().max(64).optional().describe("Of the schedule, such as `Europe/Berlin`. By default UTC."),
  webhook: webhookSchema.optional(),
  when: z.string().max(10_000).optional().describe("A Jinja expression. A webhook's event is ignored unless it holds."),
  conversation: z
    .string()
    .max(10_000)
    .optional()
    .describe("A Jinja template. Events for which it gives the same text share a conversation."),
  message: z.string().max(100_000).optional().describe("A Jinja template. By default a webhook's whole body."),
});

/** For a save. A misspelt `when` that was dropped would let every event through. */
export const savedTriggersSchema = z
  .array(triggerSchema.extend({ webhook: webhookSchema.strict().optional() }).strict())
  .max(100);

export type Trigger = z.output<typeof triggerSchema>;

export const webhookPath = (agentId: string, triggerId: string): string => `/api/v1/triggers/${agentId}/${triggerId}`;

/** Templates get no such header, since they could show it to the model and to the agent's editors. */
export const isCredentialHeader = (name: string): boolean =>
  /auth|cookie|signature|token|secret|key$|jwt|assertion/.test(name);

/** Marks the triggers whose turns led to a request. A webhook that finds its own mark there has caused the request. */
export const CHAIN_HEADER = "harness-trigger-chain";

/** For each request that a turn sends. A person's turn adds nothing. */
export function chainHeaders({ trigger }: Pick<Caller, "trigger">): Record<string, string> {
  return trigger ? { [CHAIN_HEADER]: trigger.chain.join(",") } : {};
}
