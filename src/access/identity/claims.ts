import type { Caller } from "../caller.ts";

const textOf = (claim: unknown): string | undefined => (typeof claim === "string" && claim ? claim : undefined);

/** Who a verified token says its holder is. */
export function callerOfClaims(claims: { sub: string; [name: string]: unknown }, groupsClaim: string): Caller {
  const shownEmail = textOf(claims.email);
  const username = textOf(claims.preferred_username);
  // Some providers send the flag as text, and some leave it out because they verify every address.
  const email = String(claims.email_verified) === "false" ? undefined : shownEmail?.toLowerCase();
  const groups = [claims[groupsClaim]].flat().flatMap((group) => textOf(group) ?? []);
  return {
    subject: claims.sub,
    kind: username?.startsWith("service-account-") ? "service_account" : "user",
    viaGateway: false,
    email,
    groups,
    clientId: textOf(claims.azp),
    profile: { sub: claims.sub, email: shownEmail ?? null, name: textOf(claims.name) ?? username ?? null, groups },
  };
}
