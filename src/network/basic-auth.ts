// Credentials in the form that follows `Basic ` in an Authorization header.
import { unescape as percentDecode } from "node:querystring";

/** The user and password that are written in `url`. Either may be empty, and with neither this is undefined. */
export function urlCredentials({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return Buffer.from(percentDecode(`${username}:${password}`)).toString("base64");
}

/**
 * An OAuth client's id and secret, percent-encoded first as RFC 6749 asks. That leaves `-`, `.` and `_` alone, so it
 * also suits issuers that do not decode, such as Google.
 */
export function clientCredentials(id: string, secret: string): string {
  return btoa([id, secret].map(encodeURIComponent).join(":"));
}
