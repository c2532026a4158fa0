// MCP's authorization, put together.
import type { Lender } from "../../../access/secrets/lender.ts";
import { SealedValues } from "../../../access/secrets/sealed-values.ts";
import type { Vault } from "../../../access/secrets/vault.ts";
import type { NetworkSettings } from "../../../settings/network.ts";
import { Bearers } from "./bearers.ts";
import { Clients } from "./clients.ts";
import { Consents } from "./consents.ts";
import { Grants } from "./grants.ts";
import { Issuers } from "./issuers.ts";

export interface OAuth {
  issuers: Issuers;
  grants: Grants;
  consents: Consents;
  bearers: Bearers;
}

export function createOAuth(settings: NetworkSettings, vault: Vault, lender: Lender): OAuth {
  const issuers = new Issuers(settings);
  const clients = new Clients(new SealedValues(vault, "client"), lender, issuers);
  const grants = new Grants(vault, issuers, clients);
  const parts = { vault, issuers, clients, grants };
  return { issuers, grants, consents: new Consents(parts), bearers: new Bearers(parts) };
}
