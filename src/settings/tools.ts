import { z } from "zod";
import { flag, integer, text, url } from "./fields.ts";

export const toolSettings = {
  HARNESS_ENGINE_MAX_FETCH_BYTES: integer(1024, 256 * 1024 * 1024)
    .default(32 * 1024 * 1024)
    .describe("The largest response that `fetch_url` and `curl` read."),
  SKILL_SCANNER_GATE: text
    .toLowerCase()
    .pipe(z.enum(["warn", "off", "strict"]))
    .prefault("warn")
    .describe("`warn` and `off` hold back flagged skills. `strict` loads only those that passed their scan."),
  ADMIN_SCAN_OVERRIDE_ENABLED: flag.default(true).describe("An admin's `scan_override` lets a flagged skill load."),
  CAIPE_API_URL: url.optional().describe("CAIPE's API, which runs workflows."),
  CAIPE_UI_PUBLIC_URL: url.optional().describe("Where links to workflow runs point."),
  CAIPE_UI_BASE_URL: url.optional().describe("Used if `CAIPE_UI_PUBLIC_URL` is not set."),
  NEXTAUTH_URL: url.optional().describe("Used if `CAIPE_UI_BASE_URL` is not set either."),
  OAUTH2_TOKEN_URL: url.optional().describe("Token endpoint for the engine's own calls to CAIPE."),
  OAUTH2_CLIENT_ID: text.optional().describe("The OAuth client for those calls."),
  OAUTH2_CLIENT_SECRET: text.optional().describe("That client's secret."),
  OAUTH2_SCOPE: text.optional().describe("The scope to ask for."),
  OAUTH2_AUDIENCE: text.optional().describe("The audience to ask for."),
};
