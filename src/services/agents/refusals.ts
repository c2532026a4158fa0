// Why a request to read or change an agent is refused.
import { isRefusal } from "../../agents/validation/references.ts";
import type { Report } from "../../agents/validation/report.ts";
import { EngineError } from "../../common/errors.ts";

/** A save that validation stopped. Nothing was written. */
export class Refused extends EngineError {
  constructor(
    status: number,
    message: string,
    code: string,
    readonly report: Report,
  ) {
    super(status, message, { code, data: { report } });
  }
}

export const agentExists = (id: string, field?: string): EngineError =>
  new EngineError(409, `Agent with ID "${id}" already exists`, {
    code: "agent_exists",
    data: field ? { field } : undefined,
  });
export const revisionConflict = (): EngineError =>
  new EngineError(409, "Harness agent revision conflict", { code: "agent_revision_conflict" });
export const configDriven = (): EngineError =>
  new EngineError(403, "Config-driven agents cannot be modified. Update config.yaml instead.");

/** From the report that the caller last saw, to detect that it is stale. The draft is validated again anyway. */
export interface SeenReport {
  catalogRevision?: string;
  configFingerprint?: string;
}

export function requireAcceptable(report: Report, { catalogRevision, configFingerprint }: SeenReport = {}): void {
  const stale = (message: string): Refused => new Refused(409, message, "harness_validation_stale", report);
  if (catalogRevision && catalogRevision !== report.catalog_revision) {
    throw stale("Harness catalog changed; refresh before saving");
  }
  const isOutage = ({ code, field_path }: Report["errors"][number]): boolean =>
    field_path === "harness.id" && (code === "harness_disabled" || code === "harness_unavailable");
  const cause = report.errors.find(isRefusal) ?? report.errors.find((error) => !isOutage(error)) ?? report.errors[0];
  if (cause) {
    const status = isRefusal(cause) ? 403 : isOutage(cause) ? 503 : 422;
    throw new Refused(status, `${cause.field_path}: ${cause.message}`, cause.code, report);
  }
  if (configFingerprint && configFingerprint !== report.config_fingerprint) {
    throw stale("Agent draft changed after server validation");
  }
}
