import { Readable } from "node:stream";
import type { AuditLog } from "../../services/audit/audit-log.ts";
import { auditPageSchema, auditQuerySchema } from "../../services/audit/schemas.ts";
import { type App, success } from "../app.ts";
import { answersOrCsv, FORMAT_FIELD, sendCsv, wantsCsv } from "../responses.ts";

const schema = {
  summary: "Who did what, and when (admins)",
  querystring: auditQuerySchema.extend(FORMAT_FIELD),
  response: answersOrCsv(auditPageSchema),
};

export function auditRoutes(app: App, auditLog: AuditLog): void {
  app.get("/api/v1/audit", { schema }, async ({ query: { format, ...filter }, headers, caller }, reply) => {
    if (!wantsCsv(format, headers)) return success(await auditLog.list(caller, filter));
    return sendCsv(reply, "audit.csv", Readable.from(await auditLog.export(caller, filter), { objectMode: false }));
  });
}
