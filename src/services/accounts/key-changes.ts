// Makes and revokes API keys, with a row in the audit log for each. It checks no permission.
import type { Accounts, Credential } from "../../access/accounts/accounts.ts";
import type { Audit } from "../../access/audit/audit.ts";
import type { Act, Agency } from "../../access/audit/row.ts";
import { DAY_SECONDS } from "../../common/day.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";

export interface KeyParts {
  accounts: Accounts;
  audit: Audit;
}

export interface IssuedKey {
  secret: string;
  credential: Credential;
}

/** Whether the caller is acting through a key, a trigger or a gateway, and not with their own session or token. */
export const actsIndirectly = ({ viaGateway, via }: Caller): boolean =>
  viaGateway || (via !== undefined && via !== "session");

const actOn = (verb: "create" | "revoke", { _id, name, subject, expires_at }: Credential): Act => ({
  action: `key.${verb}`,
  target: _id,
  target_name: name,
  owner: subject,
  details: { expires_at },
});

/** The row needs the key's id, so the key is stored first. Nobody can use it until this gives its secret out. */
export async function issueKey(
  { accounts, audit }: KeyParts,
  by: Agency,
  { subject, name, days }: { subject: string; name: string; days: number },
): Promise<IssuedKey> {
  const issued = await accounts.issue("api_key", subject, days * DAY_SECONDS, name);
  return audit.recordChange(by, actOn("create", issued.credential), async () => issued);
}

export async function revokeKey({ accounts, audit }: KeyParts, by: Agency, subject: string, id: string): Promise<void> {
  const key = (await accounts.apiKeysOf(subject)).find(({ _id }) => _id === id);
  const revoked = key && (await audit.recordChange(by, actOn("revoke", key), () => accounts.revoke(key)));
  if (!revoked) throw new EngineError(404, "API key not found");
}
