// Keeps requests that users direct away from the engine's own network.
import { lookup, promises } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import ipaddr from "ipaddr.js";
import { buildConnector } from "undici";
import { bareHost } from "./proxy-routes.ts";

/** Nothing was sent. */
export class NonPublicAddressError extends Error {
  constructor(host: string) {
    super(`${host} is not publicly routable`);
  }
}

/** An IPv4 address written as IPv6 counts as itself. Ranges that tunnel to one, such as NAT64, are not public. */
function isPublicAddress(address: string): boolean {
  const parsed = ipaddr.process(address);
  return parsed.range() === "unicast" && (parsed.kind() === "ipv4" || parsed.match(ipaddr.parseCIDR("2000::/3")));
}

/** Goes by the spelling alone. What a name resolves to can change, so each connection has to be checked as well. */
export function looksPublic(hostname: string): boolean {
  const host = bareHost(hostname);
  if (isIP(host)) return isPublicAddress(host);
  return host.includes(".") && !/\.(localhost|local|internal|svc|home\.arpa)$/.test(host);
}

const publicLookup: LookupFunction = (host, options, callback) =>
  lookup(host, options, (error, found, family) => {
    if (error) return callback(error, found, family);
    const addresses = typeof found === "string" ? [found] : found.map(({ address }) => address);
    callback(addresses.every(isPublicAddress) ? null : new NonPublicAddressError(host), found, family);
  });

/** One of the host's addresses, if all are public. IPv4 is preferred, as many proxies have no other route. */
export async function publicAddressOf(host: string): Promise<string> {
  const found = await promises.lookup(host, { all: true });
  const chosen = found.find(({ family }) => family === 4) ?? found[0];
  if (chosen && found.every(({ address }) => isPublicAddress(address))) return chosen.address;
  throw new NonPublicAddressError(host);
}

/** For an undici dispatcher. It checks the very address that it connects to, so a name cannot change in between. */
export function publicConnector(options: buildConnector.BuildOptions = {}): buildConnector.connector {
  const connect = buildConnector({ ...options, lookup: publicLookup });
  return (target, callback) => {
    const { hostname } = target;
    if (!isIP(hostname) || isPublicAddress(hostname)) return connect(target, callback);
    queueMicrotask(() => callback(new NonPublicAddressError(hostname), null));
  };
}
