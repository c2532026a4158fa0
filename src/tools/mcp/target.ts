import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";

/** A server as one caller reaches it: where it is, and with which credentials. */
export interface Target {
  serverId: string;
  /** The same for two targets only if the server cannot tell them apart. */
  key: string;
  /** Sessions are never shared between subjects, since a server may keep state in one. */
  subject: string;
  isProcess: boolean;
  /** The credentials in use, which are cut out of whatever the server says. */
  secrets: readonly string[];
  createTransport(): Transport;
}
