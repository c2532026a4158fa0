// What the engine and a worker say to each other about a process's network.
import { type Authority, formatAuthority } from "../../domain/network.ts";

/** The worker opens a channel of this name for each connection, with the `host:port` that it is for. */
export const networkChannelOf = (id: string): string => `${id} network`;

export interface NetworkGrant {
  /** Names the channel. It is also the proxy's password, for a sandbox that shares this machine's loopback. */
  id: string;
  /** Each `host:port` that is listed. The engine decides what is let through, so this only routes. */
  listed: string[];
  /** The sandbox's certificate authority, in PEM. Absent if nothing is listed. */
  certificate?: string;
}

export function notListed({ host, port }: Authority): string {
  const entry = formatAuthority({ host, port: port === 80 || port === 443 ? undefined : port });
  return `The sandbox may not reach ${entry}. To allow it, add ${entry} to the agent's workspace.network.`;
}
