import type { Access } from "../../access/access.ts";
import type { Row } from "../../access/audit/row.ts";
import { csvHeader, csvLines } from "../../common/csv.ts";
import { EngineError } from "../../common/errors.ts";
import { AUDIT_ACTIONS, kindOf } from "../../domain/audit.ts";
import type { Caller } from "../../domain/caller.ts";
import type { Outbox } from "../../journal/outbox.ts";
import type { Where } from "../../store/store.ts";
import { type AuditFilter, type AuditPage, type AuditRow, auditRowSchema } from "./schemas.ts";

const COLUMNS = auditRowSchema.keyof().options;

function whereOf({ action, actor, from, to, after, before, limit, ...equal }: AuditFilter): Where<Row> {
  if ((from ?? 0) > (to ?? Infinity)) throw new EngineError(400, "`from` is after `to`", { code: "invalid_range" });
  return {
    ...equal,
    ...(action && { action: { $in: AUDIT_ACTIONS.filter((one) => one === action || kindOf(one) === action) } }),
    ...(actor && { $or: [{ actor }, { actor_email: actor.toLowerCase() }] }),
    ...((from ?? to) !== undefined && { at: { $gte: from ?? 0, $lte: to ?? Number.MAX_SAFE_INTEGER } }),
  };
}

function viewRow({ _id, entry, sequence, at, details, ...row }: Row): AuditRow {
  return { sequence, at: new Date(at).toISOString(), ...row, details: details && JSON.parse(details) };
}

async function* csvOf(pages: AsyncIterable<Row[]>): AsyncGenerator<string> {
  yield csvHeader(COLUMNS);
  for await (const rows of pages) {
    yield csvLines(
      rows.map((row) => COLUMNS.map((name) => (name === "at" ? new Date(row.at).toISOString() : row[name]))),
    );
  }
}

/** Shows admins the audit log. It quotes other users' calls, so reading it is recorded too. */
export class AuditLog {
  constructor(
    private readonly access: Pick<Access, "requireAdmin" | "audit">,
    private readonly outbox: Pick<Outbox, "finishAudits">,
  ) {}

  async list(caller: Caller, filter: AuditFilter): Promise<AuditPage> {
    await this.#admit(caller);
    const { rows, cursor, hasMore } = await this.access.audit.reader.page(whereOf(filter), filter, filter.limit);
    return { items: rows.map(viewRow), cursor, has_more: hasMore };
  }

  /** Every row that matches, oldest first and whatever the `limit`, as the pieces of a CSV file. */
  async export(caller: Caller, filter: AuditFilter): Promise<AsyncIterable<string>> {
    await this.#admit(caller);
    return csvOf(this.access.audit.reader.pages(whereOf(filter), filter));
  }

  async #admit(caller: Caller): Promise<void> {
    await this.access.requireAdmin(caller);
    await this.access.audit.recordAccess(caller, { action: "audit.read" });
    await this.outbox.finishAudits();
  }
}
