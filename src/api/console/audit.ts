import { type AuditLog, auditViewSchema } from "../../services/audit-log.ts";
import { pageSchema } from "../../services/paging.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";
import { pageQuery } from "./requests.ts";

export function auditRoutes(app: App, auditLog: AuditLog): void {
  const schema = {
    summary: "What admins have opened of others' content, and done to users (admins)",
    querystring: pageQuery,
    response: answers(pageSchema(auditViewSchema)),
  };
  app.get("/api/admin/audit", { schema }, async ({ query, caller }) => success(await auditLog.list(caller, query)));
}
