import { request } from "undici";
import { z } from "zod";

const EXPIRY_MARGIN_SECONDS = 30;
const grantSchema = z.object({ access_token: z.string().min(1), expires_in: z.coerce.number().catch(300) });

/** Gives an OAuth client's own access token, and asks for a new one shortly before that expires. */
export function clientCredentialsToken(
  tokenUrl: string,
  parameters: { client_id: string; client_secret: string; scope?: string; audience?: string },
): () => Promise<string> {
  const fields = Object.entries({ grant_type: "client_credentials", ...parameters }).filter(([, value]) => value);
  let token: Promise<string> | undefined;
  let renewAt = 0;

  async function grant(): Promise<string> {
    const { statusCode, body } = await request(tokenUrl, {
      method: "POST",
      headers: { "content-type": "application/x-www-form-urlencoded" },
      body: new URLSearchParams(fields).toString(),
      signal: AbortSignal.timeout(15_000),
    });
    const text = await body.text();
    if (statusCode !== 200) throw new Error(`The token endpoint answered ${statusCode}`);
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
