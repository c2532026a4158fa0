import type { Settings } from "../../settings/settings.ts";

export interface Issuer {
  id: string;
  audiences: string[];
  /** Undefined if it has to be discovered. */
  keysUrl: string | undefined;
}

export function keycloakRealm(settings: Pick<Settings, "KEYCLOAK_URL" | "KEYCLOAK_REALM">): string | undefined {
  return settings.KEYCLOAK_URL && `${settings.KEYCLOAK_URL}/realms/${settings.KEYCLOAK_REALM}`;
}

export const discoveryUrl = (issuer: string): string => `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;

/** The identity provider that the settings name, under either family of variables. */
export function issuerOf(settings: Settings): Issuer | undefined {
  const realm = keycloakRealm(settings);
  const id = settings.OIDC_ISSUER ?? settings.KEYCLOAK_ISSUER ?? realm;
  if (!id) return undefined;
  return {
    id,
    audiences: settings.KEYCLOAK_AUDIENCE ?? settings.OIDC_AUDIENCE,
    keysUrl:
      settings.KEYCLOAK_JWKS_URL ?? settings.OIDC_JWKS_URL ?? (realm && `${realm}/protocol/openid-connect/certs`),
  };
}

/** Auth0's and Entra's older issuers end in a slash, which people leave out. Google's tokens may lack the scheme. */
export function spellingsOf(id: string): string[] {
  const bare = id.replace(/\/$/, "");
  return [bare, `${bare}/`, ...(bare === "https://accounts.google.com" ? ["accounts.google.com"] : [])];
}
