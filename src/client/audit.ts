import type { Transport } from "./transport.ts";
import type * as Api from "./types.ts";

const AUDIT = "/api/v1/audit";

export function audit({ request, send }: Transport) {
  return {
    /** For admins. */
    audit: {
      /** The newest rows first, or with `after` the oldest. */
      list: (query?: Api.AuditQuery) => request<Api.AuditPage>("GET", AUDIT, { query }),
      /** Every row that matches. The answer's body may be long, so it is left to be streamed. */
      csv: (query?: Api.AuditQuery): Promise<Response> => send("GET", AUDIT, { query: { ...query, format: "csv" } }),
    },
  };
}
