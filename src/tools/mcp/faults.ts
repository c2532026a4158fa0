// The ways in which reaching a server fails, and what each one allows us to do next.
import { STATUS_CODES } from "node:http";
import { ErrorCode, McpError } from "@modelcontextprotocol/sdk/types.js";

interface FaultTraits {
  /** Waiting may cure it. */
  transient?: boolean;
  /** The server surely did not act on the message. */
  undelivered?: boolean;
  /** The server no longer knows the session, so a new one may work. */
  sessionLost?: boolean;
  cause?: unknown;
}

/** Its message holds no credential, URL or text of the server's, so clients and models may see it. */
export class ServerFault extends Error {
  constructor(
    message: string,
    readonly traits: FaultTraits = {},
  ) {
    super(message, { cause: traits.cause });
  }
}

export function statusFault(status: number, inSession: boolean): ServerFault {
  return new ServerFault(`HTTP ${status} ${STATUS_CODES[status] ?? ""}`.trim(), {
    transient: status === 408 || status === 429 || status >= 500,
    // A proxy answers 408 or 5xx also when it gives up on a server that is still working.
    undelivered: status < 500 && status !== 408,
    // The protocol says 404. Servers modelled on the SDK's examples say 400.
    sessionLost: inSession && (status === 404 || status === 400),
  });
}

export function droppedFault(cause?: unknown): ServerFault {
  return new ServerFault("The connection closed before the server answered", { transient: true, cause });
}

export function timeoutFault(): ServerFault {
  return new ServerFault("The server did not answer in time", { transient: true });
}

const DROPPED = new Set(["ECONNRESET", "EPIPE", "ETIMEDOUT", "UND_ERR_SOCKET"]);
const NOT_CONNECTED = new Set(["ECONNREFUSED", "ENOTFOUND", "EHOSTUNREACH", "ENETUNREACH"]);
const SLOW_TO_CONNECT = new Set(["EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"]);

export function toFault(cause: unknown): ServerFault {
  if (cause instanceof ServerFault) return cause;
  if (cause instanceof McpError) {
    if (cause.code === ErrorCode.RequestTimeout) return timeoutFault();
    if (cause.code === ErrorCode.ConnectionClosed) return droppedFault(cause);
    return new ServerFault(`The server answered with error ${cause.code}`, { cause });
  }
  const code = (cause as NodeJS.ErrnoException | undefined)?.code;
  if (!code) return new ServerFault("The server's answer is not valid MCP", { cause });
  if (DROPPED.has(code)) return droppedFault(cause);
  const transient = SLOW_TO_CONNECT.has(code);
  const undelivered = transient || NOT_CONNECTED.has(code);
  return new ServerFault(`The connection failed (${code})`, { transient, undelivered, cause });
}
