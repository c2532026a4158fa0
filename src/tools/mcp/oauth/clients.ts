// Who the engine is to an authorization server: the client that the server's document names, or one that it registers.
import {
  type AddClientAuthentication,
  type OAuthClientInformationMixed,
  registerClient,
  resolveClientMetadata,
  selectClientAuthMethod,
} from "@modelcontextprotocol/client";
import type { Lender } from "../../../access/secrets/lender.ts";
import type { SealedValues } from "../../../access/secrets/sealed-values.ts";
import { digest } from "../../../common/hash.ts";
import { clientCredentials } from "../../../network/basic-auth.ts";
import { unsent } from "../faults.ts";
import { clientSecretOutlets } from "../outlets.ts";
import { type Issuer, type Issuers, isSameIssuer, type Resource } from "./issuers.ts";

const DOUBTFUL_AFTER_MILLISECONDS = 3_600_000;

export type OAuthClient = OAuthClientInformationMixed;

export interface Registration {
  client: OAuthClient;
  at: number;
}

/** Unlike the SDK's own, it encodes a Basic header as RFC 6749 says to, and also serves revocation. */
export function authentication(client: OAuthClient, { metadata }: Issuer): AddClientAuthentication {
  const { client_id, client_secret = "" } = client;
  const method = selectClientAuthMethod(client, metadata.token_endpoint_auth_methods_supported ?? []);
  return (headers, form) => {
    if (method === "client_secret_basic") {
      headers.set("authorization", `Basic ${clientCredentials(client_id, client_secret)}`);
      return;
    }
    form.set("client_id", client_id);
    if (method === "client_secret_post") form.set("client_secret", client_secret);
  };
}

export class Clients {
  constructor(
    private readonly registrations: SealedValues<Registration>,
    private readonly lender: Lender,
    private readonly issuers: Issuers,
  ) {}

  /** The client in the server's `oauth`, if it names one for this issuer. */
  async configured({ server }: Resource, { metadata }: Issuer): Promise<OAuthClient | undefined> {
    const { client_id, issuer = "" } = server.oauth ?? {};
    if (!client_id || !isSameIssuer(issuer, metadata.issuer)) return undefined;
    const [outlet] = clientSecretOutlets(server);
    if (!outlet) return { client_id };
    const loan = (await this.lender.entitlementsOf(server.holder)).borrow([outlet]);
    if (loan.refusal) throw unsent(server, loan.refusal);
    return { client_id, client_secret: loan.fill(outlet) };
  }

  /**
   * All users share one. An issuer that has forgotten it tells only the browser, so after a consent that was never
   * finished, `isInDoubt` has an old one replaced.
   */
  async registered(resource: Resource, issuer: Issuer, redirectUrl: string, isInDoubt: boolean): Promise<OAuthClient> {
    const { metadata } = issuer;
    const id = digest([resource.server._id, metadata.issuer, metadata.registration_endpoint, redirectUrl]);
    const known = await this.registrations.get(id);
    const hasExpired = (known?.client.client_secret_expires_at || Infinity) * 1000 < Date.now();
    if (known && !hasExpired && !(isInDoubt && Date.now() - known.at > DOUBTFUL_AFTER_MILLISECONDS))
      return known.client;
    if (!metadata.registration_endpoint) {
      throw unsent(resource.server, "Its authorization server registers no clients, so it needs an oauth.client_id");
    }
    const methods = metadata.token_endpoint_auth_methods_supported;
    const preferred = ["client_secret_basic", "client_secret_post", "none"].find((name) => methods?.includes(name));
    const wanted = {
      client_name: "Harness Engine",
      redirect_uris: [redirectUrl],
      token_endpoint_auth_method: preferred,
    };
    const client = await registerClient(metadata.issuer, {
      metadata,
      clientMetadata: resolveClientMetadata({ clientMetadata: wanted, redirectUrl }),
      fetchFn: this.issuers.fetchFor(resource),
    });
    await this.registrations.change(id, () => ({ client, at: Date.now() }));
    return client;
  }
}
