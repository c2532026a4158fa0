// How the engine proves itself to a token endpoint, and gets a token in its own name.
import type { Dispatcher } from "undici";
import { z } from "zod";
import { clientCredentials } from "./basic-auth.ts";
import { fetchThrough } from "./outbound.ts";

const EXPIRY_MARGIN_SECONDS = 30;
const grantSchema = z.object({ access_token: z.string().min(1), expires_in: z.coerce.number().catch(300) });

export interface OAuthClient {
  client_id: string;
  client_secret: string;
}

export type TokenRequest = (url: string, form: URLSearchParams, signal?: AbortSignal) => Promise<Response>;

/** Issuers word it differently, but give 401, or else 400 with OAuth's own code. */
async function refusesClient(response: Response): Promise<boolean> {
  if (response.status !== 400) return response.status === 401;
  return /invalid_client|unauthorized_client/.test(await response.clone().text());
}

/**
 * Sends the secret in the form unless the issuer `advertised` only the Basic header, whose encoding issuers disagree on.
 * An issuer may advertise both and still hold each client to one, so a refusal is tried the other way, and the way
 * that works is kept.
 */
export function tokenRequests(
  dispatcher: Dispatcher,
  client: OAuthClient,
  advertised?: readonly string[],
): TokenRequest {
  const takes = (method: string): boolean => advertised?.includes(`client_secret_${method}`) ?? true;
  const canChange = takes("post") === takes("basic");
  let inForm = takes("post") || canChange;

  function post(withForm: boolean, ...[url, form, signal]: Parameters<TokenRequest>): Promise<Response> {
    const body = new URLSearchParams({ ...Object.fromEntries(form), ...client });
    const headers: Record<string, string> = { accept: "application/json" };
    if (!withForm) {
      // Okta refuses a client that is named in both places.
      for (const name of Object.keys(client)) body.delete(name);
      headers.authorization = `Basic ${clientCredentials(client.client_id, client.client_secret)}`;
    }
    return fetchThrough(dispatcher)(url, { method: "POST", headers, body, signal, redirect: "manual" });
  }

  return async (...request) => {
    const usual = inForm;
    const first = await post(usual, ...request);
    if (!canChange || !(await refusesClient(first))) return first;
    await first.arrayBuffer();
    const second = await post(!usual, ...request);
    if (second.ok) inForm = !usual;
    return second;
  };
}

/** Gives an OAuth client's own access token, and asks for a new one shortly before that expires. */
export function clientCredentialsToken(
  dispatcher: Dispatcher,
  tokenUrl: string,
  { client_id, client_secret, scope, audience }: OAuthClient & { scope?: string; audience?: string },
): () => Promise<string> {
  const form = new URLSearchParams({
    grant_type: "client_credentials",
    ...(scope && { scope }),
    ...(audience && { audience }),
  });
  const ask = tokenRequests(dispatcher, { client_id, client_secret });
  let token: Promise<string> | undefined;
  let renewAt = 0;

  async function grant(): Promise<string> {
    const response = await ask(tokenUrl, form, AbortSignal.timeout(15_000));
    const text = await response.text();
    if (response.status !== 200) throw new Error(`The token endpoint answered ${response.status}`);
    const granted = grantSchema.parse(JSON.parse(text));
    renewAt = Date.now() + (granted.expires_in - EXPIRY_MARGIN_SECONDS) * 1000;
    return granted.access_token;
  }

  return () => {
    if (token && Date.now() < renewAt) return token;
    renewAt = Number.POSITIVE_INFINITY;
    token = grant().catch((error: unknown) => {
      renewAt = 0;
      throw error;
    });
    return token;
  };
}
