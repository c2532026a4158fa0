// The ways in which reaching a server fails, and what each one allows us to do next.
import { STATUS_CODES } from "node:http";
import { ErrorCode, McpError } from "@modelcontextprotocol/sdk/types.js";
import { NonPublicAddressError } from "../../common/public-address.ts";

interface FaultTraits {
  /** Waiting may cure it. */
  transient?: boolean;
  /** The server surely did not act on the message. */
  undelivered?: boolean;
  /** The server did answer, though with nothing that we can use. */
  answered?: boolean;
  /** The server refused the message because it no longer knows the session, so a new one may work. */
  sessionLost?: boolean;
  /** What to tell the user, where they can mend it themselves. */
  advice?: string;
}

/** Holds no credential, URL or text of the server's, so clients, models and logs may see it. */
export class ServerFault extends Error {
  constructor(
    message: string,
    readonly traits: FaultTraits = {},
  ) {
    super(message);
  }
}

export function statusFault(status: number, sessionLost = false): ServerFault {
  return new ServerFault(`HTTP ${status} ${STATUS_CODES[status] ?? ""}`.trim(), {
    transient: status === 408 || status === 429 || status >= 500,
    // A proxy answers 408 or 5xx also when it gives up on a server that is still working.
    undelivered: status < 500 && status !== 408,
    sessionLost,
  });
}

export function droppedFault(): ServerFault {
  return new ServerFault("The connection closed before the server answered", { transient: true });
}

function timeoutFault(): ServerFault {
  return new ServerFault("The server did not answer in time", { transient: true });
}

export function tooLargeFault(limit: number): ServerFault {
  return new ServerFault(`The server's answer is larger than ${limit} bytes`, { answered: true });
}

const DROPPED = new Set(["ECONNRESET", "EPIPE", "ETIMEDOUT", "UND_ERR_SOCKET"]);
const NOT_CONNECTED = new Set(["ECONNREFUSED", "ENOTFOUND"]);
const SLOW_TO_CONNECT = new Set(["EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"]);

export function toFault(error: unknown): ServerFault {
  if (error instanceof ServerFault) return error;
  if (error instanceof NonPublicAddressError) {
    return new ServerFault("The endpoint is not a public address, so an admin must register it", { undelivered: true });
  }
  if (error instanceof DOMException) return error.name === "TimeoutError" ? timeoutFault() : droppedFault();
  if (error instanceof McpError) {
    if (error.code === ErrorCode.RequestTimeout) return timeoutFault();
    if (error.code === ErrorCode.ConnectionClosed) return droppedFault();
    return new ServerFault(`The server answered with error ${error.code}`);
  }
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  if (!code) return new ServerFault("The server's answer is not valid MCP");
  if (DROPPED.has(code)) return droppedFault();
  const transient = SLOW_TO_CONNECT.has(code);
  const undelivered = transient || NOT_CONNECTED.has(code);
  return new ServerFault(`The connection failed (${code})`, { transient, undelivered });
}
