// Finds the authorization server of an MCP server, and makes every request to it. The server's own metadata says where
// those go, so each address is checked as one that a user chose.
import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  computeScopeUnion,
  discoverOAuthServerInfo,
  type FetchLike,
  OAuthError,
} from "@modelcontextprotocol/client";
import { LRUCache } from "lru-cache";
import type { Dispatcher } from "undici";
import { z } from "zod";
import type { Challenge } from "../../../domain/input-request.ts";
import { createDispatcher, send } from "../../../network/outbound.ts";
import { looksPublic, NonPublicAddressError } from "../../../network/public-address.ts";
import type { NetworkSettings } from "../../../settings/network.ts";
import { readBody } from "../endpoint.ts";
import { ServerFault, toFault, unsent } from "../faults.ts";
import { mayCarrySecrets } from "../outlets.ts";
import type { BoundServer } from "../target.ts";

export const REQUEST_MILLISECONDS = 10_000;
const MAX_ANSWER_BYTES = 128 * 1024;
const NOT_PUBLIC =
  "Its OAuth metadata points to an address that is not public. An admin can allow one, as the server's oauth.issuer";

const revocationSchema = z.object({ revocation_endpoint: z.url() });

/** A server, and its endpoint with the variables filled in. */
export interface Resource {
  server: BoundServer;
  url: URL;
}

export interface Issuer {
  metadata: AuthorizationServerMetadata & { revocation_endpoint?: string };
  /** The resource indicator, which ties a token to this server. */
  audience: string;
  /** What to ask for. */
  scope?: string;
}

export const isSameIssuer = (one: string, other: string): boolean =>
  one.replace(/\/$/, "") === other.replace(/\/$/, "");

/** An admin has opened the way to the endpoint's own host, and to the issuer that the server's document names. */
function isOpenedByAdmin({ server, url }: Resource, address: URL): boolean {
  if (server.public_only) return false;
  const isOwnHost = looksPublic(url.hostname) ? address.origin === url.origin : address.hostname === url.hostname;
  return isOwnHost || address.origin === URL.parse(server.oauth?.issuer ?? "")?.origin;
}

function requireReachable(resource: Resource, address: URL): void {
  if (!isOpenedByAdmin(resource, address) && !looksPublic(address.hostname)) throw unsent(resource.server, NOT_PUBLIC);
  if (/^https?:$/.test(address.protocol) && mayCarrySecrets(address)) return;
  throw unsent(resource.server, "OAuth needs HTTPS, or this machine's loopback address");
}

/** The SDK's errors quote what was answered, which must not reach a model or a log. Only OAuth's own code does. */
export function issuerFault({ server }: Resource, error: unknown): ServerFault {
  if (error instanceof ServerFault) return error;
  const code = error instanceof OAuthError && /^\w{1,40}$/.test(error.code) ? error.code : undefined;
  return unsent(server, `Its authorization server ${code ? `answered ${code}` : "gave an answer that is not valid"}`);
}

export class Issuers {
  readonly #anywhere: Dispatcher;
  readonly #publicOnly: Dispatcher;
  readonly #found = new LRUCache<string, Issuer>({ max: 1000, ttl: 60_000 });

  constructor(settings: NetworkSettings) {
    this.#anywhere = createDispatcher(settings);
    this.#publicOnly = createDispatcher(settings, { publicOnly: true });
  }

  /** For the SDK's functions. It rejects with a `ServerFault`. */
  fetchFor(resource: Resource): FetchLike {
    return async (given, { method = "GET", headers, body } = {}) => {
      const address = new URL(given);
      requireReachable(resource, address);
      try {
        const answer = await send(isOpenedByAdmin(resource, address) ? this.#anywhere : this.#publicOnly, address, {
          method,
          headers: Object.fromEntries(new Headers(headers)),
          body: body?.toString(),
          signal: AbortSignal.timeout(REQUEST_MILLISECONDS),
        });
        const text = (await readBody(answer, MAX_ANSWER_BYTES)).toString();
        const { location } = answer.headers;
        return new Response(text || null, {
          status: answer.statusCode,
          headers: typeof location === "string" ? { location } : {},
        });
      } catch (error) {
        if (error instanceof NonPublicAddressError) throw unsent(resource.server, NOT_PUBLIC);
        throw unsent(resource.server, `Its authorization server could not be reached. ${toFault(error).message}`);
      }
    };
  }

  /** Undefined if the server publishes no OAuth metadata. Rejects with a `ServerFault`. */
  async discover(resource: Resource, { metadataUrl, scope }: Challenge): Promise<Issuer | undefined> {
    const { server, url } = resource;
    const key = JSON.stringify([server._id, url, server.public_only, server.oauth, metadataUrl]);
    const known = this.#found.get(key);
    const issuer = known ?? (await this.#discover(resource, metadataUrl));
    if (!issuer) return undefined;
    if (!known) this.#found.set(key, issuer);
    return { ...issuer, scope: computeScopeUnion(server.oauth?.scopes?.join(" "), scope) ?? issuer.scope };
  }

  async close(): Promise<void> {
    await Promise.all([this.#anywhere.destroy(), this.#publicOnly.destroy()]);
  }

  async #discover(resource: Resource, metadataUrl: string | undefined): Promise<Issuer | undefined> {
    const { server, url } = resource;
    requireReachable(resource, url);
    const guarded = this.fetchFor(resource);
    // The SDK takes a failure to fetch the server's metadata for its absence, and goes on to guess.
    let refusal: unknown;
    let lastAnswer: Response | undefined;
    const fetchFn: FetchLike = async (...request) => {
      lastAnswer = await guarded(...request).catch((error: unknown) => {
        refusal ??= error;
        throw error;
      });
      return lastAnswer.clone();
    };
    const resourceMetadataUrl = metadataUrl ? new URL(metadataUrl) : undefined;
    const found = await discoverOAuthServerInfo(url, { resourceMetadataUrl, fetchFn }).catch((error: unknown) => {
      refusal ??= error;
    });
    if (refusal || !found) throw issuerFault(resource, refusal);
    const { authorizationServerMetadata: metadata, resourceMetadata } = found;
    if (!metadata) return undefined;
    const audience = resourceMetadata?.resource ?? url.origin + url.pathname;
    // Otherwise it could have users grant it a token that is good at another server.
    if (!checkResourceAllowed({ requestedResource: url, configuredResource: audience })) {
      throw unsent(server, "Its OAuth metadata describes another server");
    }
    if (server.oauth?.issuer && !isSameIssuer(server.oauth.issuer, metadata.issuer)) {
      throw unsent(server, "Its OAuth metadata names another issuer than its oauth.issuer does");
    }
    for (const address of [metadata.authorization_endpoint, metadata.token_endpoint, metadata.registration_endpoint]) {
      if (address) requireReachable(resource, new URL(address));
    }
    // The SDK drops this field from an OpenID provider's metadata, which is the last thing that it fetched.
    const revocation = revocationSchema.safeParse(await lastAnswer?.json().catch(() => undefined)).data;
    const offered = resourceMetadata?.scopes_supported?.join(" ") || undefined;
    return { metadata: { ...metadata, ...revocation }, audience, scope: offered };
  }
}
