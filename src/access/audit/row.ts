// What the audit log records, and how one row of it is stored.
import { randomBytes } from "node:crypto";
import { stringifyJson } from "../../common/exact-json.ts";
import type { AuditAction } from "../../domain/audit.ts";
import type { Caller } from "../../domain/caller.ts";
import type { JsonObject } from "../../domain/messages.ts";

export const AUDIT_COLLECTION = "harness_audit";
const QUOTED_CHARACTERS = 8000;

/** The `sequence` of a row that waits for its number. */
export const UNNUMBERED = 0;
/** The `sequence` of a row whose change is still being made. */
export const HELD = -1;

/** Who acts. It is empty for what happens by the clock. */
export type Agency = Partial<Pick<Caller, "subject" | "email" | "keyId">> & { via?: Caller["via"] | "host" };

/** Whoever runs the command line on the host. */
export const HOST: Agency = { via: "host" };

/** `auditRowSchema` says what the fields mean. */
export interface Act {
  action: AuditAction;
  target?: string;
  target_name?: string;
  owner?: string;
  agent_id?: string;
  conversation_id?: string;
  run_id?: string;
  /** Never a secret, nor anything that was said in a conversation. */
  details?: object;
  reason?: string;
  arguments?: JsonObject;
  edited_arguments?: JsonObject;
}

/** Plain JSON, so that it can wait in the outbox. */
export interface NewRow extends Omit<Act, "details" | "arguments" | "edited_arguments"> {
  _id: string;
  /** In Unix milliseconds. */
  at: number;
  actor?: string;
  actor_email?: string;
  via?: Agency["via"];
  key_id?: string;
  /** JSON, as are the arguments. */
  details?: string;
  arguments?: string;
  edited_arguments?: string;
  arguments_cut?: boolean;
}

export interface Row extends NewRow {
  /** From 1, or `UNNUMBERED` or `HELD`. */
  sequence: number;
  /** While it quotes arguments: the id of the journal entry that it follows from. */
  entry?: string;
  arguments_removed?: boolean;
  unconfirmed?: boolean;
}

export const WITHOUT_ARGUMENTS: Partial<Row> = {
  entry: undefined,
  arguments: undefined,
  edited_arguments: undefined,
  arguments_cut: undefined,
  arguments_removed: true,
};

export function newRow({ subject, email, via, keyId }: Agency, act: Act): NewRow {
  const [asked, edited] = [act.arguments, act.edited_arguments].map((args) => args && stringifyJson(args));
  const cut = (text?: string): string | undefined => text?.slice(0, QUOTED_CHARACTERS).toWellFormed();
  return {
    ...act,
    // The clock keeps this process's rows of one millisecond in order.
    _id: `${process.hrtime.bigint().toString(36)}.${randomBytes(9).toString("base64url")}`,
    at: Date.now(),
    actor: subject,
    actor_email: email,
    via,
    key_id: keyId,
    details: act.details && JSON.stringify(act.details),
    arguments: cut(asked),
    edited_arguments: cut(edited),
    arguments_cut: [asked, edited].some((text = "") => text.length > QUOTED_CHARACTERS) || undefined,
  };
}
