import { z } from "zod";
import { DAY_MILLISECONDS } from "../../common/day.ts";
import { AUDIT_ACTIONS, AUDIT_KINDS } from "../../domain/audit.ts";
import { timestamp } from "../../domain/timestamp.ts";

const MAX_PAGE_ROWS = 500;

const name = z.string().min(1).max(2048).optional();
const text = z.string().optional();
const cursor = z.coerce.number().int().min(0).optional();

/** In Unix milliseconds. A day stands for the moment that is `intoDay` after its start, in UTC. */
const moment = (intoDay: number) =>
  z.union(
    [
      z.iso.date().transform((day) => Date.parse(day) + intoDay),
      z.iso.datetime({ offset: true }).transform((time) => Date.parse(time)),
    ],
    "Expected a date such as 2027-01-31, or a time such as 2027-01-31T09:00:00Z",
  );

// Unknown keys are refused: a list that ignored a misspelt filter would look right and be wrong.
export const auditQuerySchema = z.strictObject({
  action: z
    .enum([...AUDIT_KINDS, ...AUDIT_ACTIONS])
    .optional()
    .describe("An action, or the part before its dot."),
  actor: name.describe("A subject or an email address."),
  target: name,
  owner: name,
  agent_id: name,
  conversation_id: name,
  run_id: name,
  from: moment(0).optional().describe("A day in UTC, or a time."),
  to: moment(DAY_MILLISECONDS - 1)
    .optional()
    .describe("Likewise. It is included."),
  after: cursor.describe("Only rows with a higher `sequence`, oldest first. Without it, the newest come first."),
  before: cursor.describe("Only rows with a lower `sequence`."),
  limit: z.coerce.number().int().min(1).max(MAX_PAGE_ROWS).default(50),
});

export const auditRowSchema = z.object({
  sequence: z.int().describe("Rises by one with each row of the log."),
  at: timestamp,
  action: z.enum(AUDIT_ACTIONS),
  actor: text.describe("A subject. Absent for an expiry, and for what was done on the host."),
  actor_email: text.describe("As it was at the time."),
  via: text.describe("`session`, `api_key`, `delegation`, `trigger` or `host`. Absent for a bearer or a gateway."),
  key_id: text.describe("The API key that the actor showed."),
  target: text.describe("The id of what it was done to, or the name of a tool or a secret."),
  target_name: text.describe("A user's email address, or the name of a service account or a key."),
  owner: text.describe("The subject whose conversation, agent, secret or account it is."),
  agent_id: text,
  conversation_id: text,
  run_id: text,
  details: z.record(z.string(), z.unknown()).optional(),
  reason: text.describe("What was given with a decision."),
  arguments: text.describe("A call's arguments, as JSON text."),
  edited_arguments: text.describe("What an approver put in their place."),
  arguments_cut: z.boolean().optional().describe("Only their first 8,000 characters are quoted."),
  arguments_removed: z.boolean().optional().describe("They went with their conversation, or with an erased user."),
  unconfirmed: z.boolean().optional().describe("A fault or a crash cut the change off, so it may not have been made."),
});

export const auditPageSchema = z.object({
  items: z.array(auditRowSchema),
  cursor: z.int().describe("Pass it as `after` if you gave that, and otherwise as `before`."),
  has_more: z.boolean(),
});

export type AuditFilter = z.output<typeof auditQuerySchema>;
export type AuditQuery = Omit<z.input<typeof auditQuerySchema>, "after" | "before" | "limit"> &
  Partial<Pick<AuditFilter, "after" | "before" | "limit">>;
export type AuditRow = z.output<typeof auditRowSchema>;
export type AuditPage = z.output<typeof auditPageSchema>;
