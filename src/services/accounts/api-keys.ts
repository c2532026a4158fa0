import type { Credential } from "../../access/accounts/accounts.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { actsIndirectly, type IssuedKey, issueKey, type KeyParts, revokeKey } from "./key-changes.ts";

const MAX_KEYS = 100;

/** A caller's own API keys. */
export class ApiKeys {
  constructor(private readonly parts: KeyParts) {}

  list(caller: Caller): Promise<Credential[]> {
    return this.parts.accounts.apiKeysOf(caller.subject);
  }

  async create(caller: Caller, name: string, days: number): Promise<IssuedKey> {
    // A key that could make keys would never expire, and a gateway could keep a user's rights after they have left.
    if (actsIndirectly(caller)) {
      throw new EngineError(403, "Sign in as yourself to create an API key", { code: "API_KEY_FORBIDDEN" });
    }
    if ((await this.list(caller)).length >= MAX_KEYS) {
      throw new EngineError(409, `You have ${MAX_KEYS} API keys. Revoke one first.`, { code: "API_KEY_LIMIT" });
    }
    // A key acts as a stored user. Someone who came with the issuer's token may not be stored yet.
    if (caller.token) await this.parts.accounts.remember(caller);
    return issueKey(this.parts, caller, { subject: caller.subject, name, days });
  }

  revoke(caller: Caller, id: string): Promise<void> {
    return revokeKey(this.parts, caller, caller.subject, id);
  }
}
