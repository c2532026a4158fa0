// Connections to one origin through an HTTP proxy. undici's ProxyAgent cannot be told which address to tunnel to,
// and its plain forwarding drops time-outs.
import { isIP, isIPv6, type Socket } from "node:net";
import { type buildConnector, Client, type Dispatcher, Pool } from "undici";
import { messageOf } from "../common/errors.ts";
import { urlCredentials } from "./basic-auth.ts";
import { bareHost, portOf } from "./proxy-routes.ts";

/** The proxy did not pass the call on, so nothing was sent. The message has none of its credentials. */
export class ProxyError extends Error {
  readonly code = "ERR_PROXY";
  /** What the proxy answered, if it did. */
  status?: number;
}

export interface Proxy {
  url: URL;
  /** Opens a connection to the proxy itself. */
  connect: buildConnector.connector;
  timeout: number;
}

export function login(url: URL): Record<string, string> {
  const credentials = urlCredentials(url);
  return credentials ? { "proxy-authorization": `Basic ${credentials}` } : {};
}

/** undici would take the name for TLS from the `Host` header, which is the target's. */
export function connectorOf({ url, connect }: Proxy): buildConnector.connector {
  const host = bareHost(url.hostname);
  return (target, callback) => connect({ ...target, servername: isIP(host) ? undefined : host }, callback);
}

async function openTunnel(proxy: Proxy, host: string, port: string): Promise<Socket> {
  const path = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const client = new Client(proxy.url.origin, { connect: connectorOf(proxy), headersTimeout: proxy.timeout });
  let status: number | undefined;
  try {
    const headers = { host: path, ...login(proxy.url) };
    const { socket, statusCode } = await client.connect({ path, headers });
    if (statusCode === 200) return socket as Socket;
    status = statusCode;
    socket.on("error", () => {}).destroy();
    throw new Error(`it answered ${statusCode}${statusCode === 407 ? ", and wants a valid user and password" : ""}`);
  } catch (cause) {
    const message = `The proxy ${proxy.url.host} did not connect to ${path}: ${messageOf(cause)}`;
    throw Object.assign(new ProxyError(message, { cause }), { status });
  } finally {
    void client.destroy();
  }
}

/** `addressOf` gives what the proxy is asked to connect to. The certificate is checked against the name all the same. */
export function tunnelConnector(
  proxy: Proxy,
  origin: URL,
  secure: buildConnector.connector,
  addressOf = async (host: string): Promise<string> => host,
): buildConnector.connector {
  return (target, callback) => {
    addressOf(bareHost(origin.hostname))
      .then((address) => openTunnel(proxy, address, portOf(origin)))
      .then(
        (socket) =>
          origin.protocol === "https:" ? secure({ ...target, httpSocket: socket }, callback) : callback(null, socket),
        (error: Error) => callback(error, null),
      );
  };
}

/** Plain HTTP goes to the proxy with the whole URL as its path, since most proxies tunnel only to port 443. */
export class ForwardingPool extends Pool {
  readonly #origin: string;
  readonly #headers: Record<string, string>;

  constructor(proxy: Proxy, origin: URL, options: Pool.Options) {
    super(proxy.url.origin, { ...options, connect: connectorOf(proxy) });
    this.#origin = origin.origin;
    this.#headers = { host: origin.host, ...login(proxy.url) };
  }

  override dispatch(request: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const given = Object.entries(request.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
    const headers = { ...this.#headers, ...Object.fromEntries(given) };
    return super.dispatch({ ...request, path: this.#origin + request.path, headers }, handler);
  }
}
