// The `X-User-Context` header is unsigned, so only its display fields are taken on trust. A claim to be an admin, or to
// act as another user, is checked with the decision service.
import { z } from "zod";
import type { Authorizer } from "../../../access/authorizers/authorizer.ts";
import { invalidRequest } from "../../../access/refusals.ts";
import { EngineError } from "../../../common/errors.ts";
import { PLAIN_ID } from "../../../common/plain-id.ts";
import type { Caller } from "../../../domain/caller.ts";
import type { JsonObject } from "../../../domain/messages.ts";

const userContextSchema = z.looseObject({
  email: z.string(),
  name: z.string().nullable().default(null),
  sub: z.string().nullish(),
  groups: z.array(z.string()).default([]),
  is_admin: z.boolean().default(false),
});

function decode(header: string): z.output<typeof userContextSchema> {
  try {
    return userContextSchema.parse(JSON.parse(Buffer.from(header, "base64").toString()));
  } catch {
    throw new EngineError(400, "Malformed X-User-Context header");
  }
}

export async function withUserContext(
  bearer: Caller,
  header: string,
  asksIfAdmin: Authorizer["isAdmin"],
): Promise<Caller> {
  const { raw_claims: _claims, access_token: _token, obo_jwt: _delegatedToken, ...shown } = decode(header);
  let caller = bearer;
  if (bearer.kind === "service_account" && shown.sub && shown.sub !== bearer.subject) {
    if (!PLAIN_ID.test(shown.sub)) throw invalidRequest("Invalid delegated subject", "invalid_delegated_subject");
    // Older conversations name their owner by email. An account that may act as any user is trusted to give it.
    const user = { subject: shown.sub, email: shown.email.toLowerCase(), groups: [] };
    caller = { ...bearer, ...user, kind: "user", via: "delegation", vouchedAt: Date.now() };
  }
  // Asking also checks the delegation: the service refuses a question about a user whom the bearer may not act as.
  const isAdmin = (caller !== bearer || shown.is_admin) && (await asksIfAdmin(caller));
  return { ...caller, profile: { ...(shown as JsonObject), sub: caller.subject, is_admin: shown.is_admin && isAdmin } };
}
