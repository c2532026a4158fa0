// The ways in which reaching a server fails, and what each one allows us to do next.

import { STATUS_CODES } from "node:http";
import {
  extractWWWAuthenticateParams,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  UnsupportedProtocolVersionError,
} from "@modelcontextprotocol/client";
import type { Dispatcher } from "undici";
import type { Challenge, ConnectionRequest } from "../../domain/input-request.ts";
import { ProxyError } from "../../network/proxy-pools.ts";
import { NonPublicAddressError } from "../../network/public-address.ts";

interface FaultTraits {
  /** Waiting may cure it. */
  transient?: boolean;
  /** The server surely did not act on the message. */
  undelivered?: boolean;
  /** The server did answer, though with nothing that we can use. */
  answered?: boolean;
  /** The server refused the message because it no longer knows the session, so a new one may work. */
  sessionLost?: boolean;
  /** The server did not understand the message, so it may speak another revision of MCP. */
  refused?: boolean;
  /** It said so, naming the revisions that it speaks. */
  otherRevision?: boolean;
  /** The server refused the message because its headers did not repeat the arguments that the tool now asks for. */
  staleHeaders?: boolean;
  /** The server refused the message for want of an access token. */
  challenge?: Challenge;
  /** What the user must connect or allow before the server can be used. */
  connection?: ConnectionRequest;
  /** What to tell the user, where they can mend it themselves. */
  advice?: string;
  /** The last that its process wrote to standard error, without the credentials in use. Only for admins. */
  output?: string;
}

/** Its message holds no credential, URL or text of the server's, so clients, models and logs may see it. */
export class ServerFault extends Error {
  constructor(
    message: string,
    readonly traits: FaultTraits = {},
  ) {
    super(message);
  }
}

export function statusFault(status: number, traits: FaultTraits = {}): ServerFault {
  return new ServerFault(`HTTP ${status} ${STATUS_CODES[status] ?? ""}`.trim(), {
    transient: status === 408 || status === 429 || status >= 500,
    // A proxy answers 408 or 5xx also when it gives up on a server that is still working.
    undelivered: status < 500 && status !== 408,
    refused: status >= 400 && status < 500 && ![401, 403, 408, 429].includes(status),
    ...traits,
  });
}

/** As `statusFault`, with what the answer says about the token that the server wants. */
export function refusalFault({ statusCode, headers }: Dispatcher.ResponseData, traits: FaultTraits = {}): ServerFault {
  if (statusCode !== 401 && statusCode !== 403) return statusFault(statusCode, traits);
  const offered = [headers["www-authenticate"] ?? []].flat().join(", ");
  // The SDK reads only a header that begins with the scheme.
  const bearer = /\bBearer [ -~]{1,4096}/i.exec(offered)?.[0] ?? "";
  const response = new Response(null, { headers: { "www-authenticate": bearer } });
  const { resourceMetadataUrl, scope, error } = extractWWWAuthenticateParams(response);
  const needsMoreScope = error === "insufficient_scope" || undefined;
  if (statusCode === 403 && !needsMoreScope) return statusFault(statusCode, traits);
  return statusFault(statusCode, { challenge: { metadataUrl: resourceMetadataUrl?.href, scope, needsMoreScope } });
}

export const NEEDS_BEARER =
  "It acts with your sign-in token, which an API key, a console session or a trigger does not have";

/** The engine did not call the server. The user is told `why`. */
export function unsent({ _id }: { _id: string }, why: string): ServerFault {
  return new ServerFault(why, { undelivered: true, advice: `MCP server '${_id}' was not called. ${why}.` });
}

export function droppedFault(): ServerFault {
  return new ServerFault("The connection closed before the server answered", { transient: true });
}

export function timeoutFault(): ServerFault {
  return new ServerFault("The server did not answer in time", { transient: true });
}

export function tooLargeFault(limit: number): ServerFault {
  return new ServerFault(`The server's answer is larger than ${limit} bytes`, { answered: true });
}

const NOT_MCP = "The server's answer is not valid MCP";
const DROPPED = new Set(["ECONNRESET", "EPIPE", "ETIMEDOUT", "UND_ERR_SOCKET"]);
const NOT_CONNECTED = new Set(["ECONNREFUSED", "ENOTFOUND"]);
const SLOW_TO_CONNECT = new Set(["EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"]);

export function toFault(error: unknown): ServerFault {
  if (error instanceof ServerFault) return error;
  if (error instanceof NonPublicAddressError) {
    return new ServerFault("The endpoint is not a public address, so an admin must register it", { undelivered: true });
  }
  if (error instanceof ProxyError)
    return new ServerFault("The proxy did not pass the call on", { undelivered: true, transient: true });
  if (error instanceof DOMException) return error.name === "TimeoutError" ? timeoutFault() : droppedFault();
  if (error instanceof UnsupportedProtocolVersionError) {
    const revisions = error.supported.filter((revision) => /^\d{4}-\d\d-\d\d$/.test(revision)).slice(0, 5);
    const message = `The server speaks no revision of MCP that the engine does (it has ${revisions.join(", ")})`;
    return new ServerFault(message, { refused: true, otherRevision: true });
  }
  if (error instanceof ProtocolError) {
    return new ServerFault(`The server answered with error ${error.code}`, { refused: true });
  }
  if (error instanceof SdkError) {
    if (error.code === SdkErrorCode.RequestTimeout) return timeoutFault();
    if (error.code === SdkErrorCode.ConnectionClosed) return droppedFault();
    const refused = error.code === SdkErrorCode.EraNegotiationFailed;
    return refused && error.cause ? toFault(error.cause) : new ServerFault(NOT_MCP, { refused });
  }
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  if (!code) return new ServerFault(NOT_MCP);
  if (DROPPED.has(code)) return droppedFault();
  const transient = SLOW_TO_CONNECT.has(code);
  const undelivered = transient || NOT_CONNECTED.has(code);
  return new ServerFault(`The connection failed (${code})`, { transient, undelivered });
}
