// The HTTP proxy that a process in the sandbox is pointed at. It hands each connection to the engine as a channel.
import { once } from "node:events";
// biome-ignore lint/style/noRestrictedImports: these requests go to the engine, or stay in the sandbox.
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { type AddressInfo, connect, type Socket } from "node:net";
import { join } from "node:path";
import { type Duplex, pipeline } from "node:stream";
import { type Authority, formatAuthority, parseAuthority } from "../../../domain/network.ts";
import type { Channels } from "../../channels.ts";
import { type NetworkGrant, networkChannelOf, notListed } from "../../network/protocol.ts";
import type { Folder } from "../folder.ts";
import { splice } from "../splice.ts";
import { clientVariables, LOOPBACK_HOST, NO_REPLY_HEADER, PROXY_USER } from "./clients.ts";

const CHALLENGE = { "proxy-authenticate": 'Basic realm="sandbox"' };

export interface LocalProxy {
  /** The process's environment, with what makes its clients use the proxy. */
  env: Record<string, string>;
  close(): void;
}

interface Denial {
  status: number;
  why: string;
  headers?: Record<string, string>;
}

/** Clients show the status line of a refused CONNECT, if anything, so the reason goes there too. */
function refuseTunnel(socket: Socket, { status, why, headers }: Denial): void {
  const fields = Object.entries({ ...headers, connection: "close", "content-length": why.length + 1 });
  const head = [`HTTP/1.1 ${status} ${why}`, ...fields.map(([name, value]) => `${name}: ${value}`)];
  socket.resume().end(`${head.join("\r\n")}\r\n\r\n${why}\n`);
}

/** Plain HTTP comes with the whole URL as its path. The other end gets it as a server would. */
function forward(incoming: IncomingMessage, response: ServerResponse, connection: Duplex, path: string): void {
  const { "proxy-authorization": _, ...headers } = incoming.headers;
  const outgoing = request({ method: incoming.method, path, headers, createConnection: () => connection }, (answer) => {
    response.writeHead(answer.statusCode as number, answer.rawHeaders).flushHeaders();
    pipeline(answer, response, () => {});
  });
  incoming.pipe(outgoing.on("error", () => response.destroy()));
  response.once("close", () => connection.destroy());
}

export async function openProxy(
  folder: Folder,
  channels: Channels,
  grant: NetworkGrant,
  env: Record<string, string>,
): Promise<LocalProxy> {
  const login = `Basic ${btoa(`${PROXY_USER}:${grant.id}`)}`;

  function dial({ headers }: IncomingMessage, target: Authority | undefined): Duplex | Denial {
    if (headers["proxy-authorization"] !== login) return { status: 407, why: "Log in first", headers: CHALLENGE };
    if (!target?.port) return { status: 400, why: "Expected a host and a port" };
    const address = formatAuthority(target);
    if (LOOPBACK_HOST.test(target.host) && !grant.listed.includes(address)) {
      // A server of the process's own. Bubblewrap has no /etc/hosts to look `localhost` up in.
      return connect({ host: target.host.replace("localhost", "127.0.0.1"), port: target.port, allowHalfOpen: true });
    }
    const channel = channels.open(networkChannelOf(grant.id), address);
    if (grant.certificate) return channel;
    // Nothing is listed. The channel has told the engine of the attempt.
    channel.destroy();
    return { status: 403, why: notListed(target) };
  }

  const server = createServer({ noDelay: true, requestTimeout: 0, keepAliveTimeout: 0 }, (incoming, response) => {
    const [, authority = "", path = ""] = /^http:\/\/([^/?#]*)\/?(.*)$/is.exec(incoming.url ?? "") ?? [];
    const target = parseAuthority(authority);
    const found = dial(incoming, target && { ...target, port: target.port ?? 80 });
    if ("status" in found) response.writeHead(found.status, found.why, found.headers).end(`${found.why}\n`);
    else forward(incoming, response, found, `/${path}`);
  });
  server.on("connect", (incoming: IncomingMessage, socket: Socket, head: Buffer) => {
    socket.on("error", () => {});
    // Python before 3.12 leaves out the brackets of an IPv6 address.
    const found = dial(incoming, parseAuthority(`${incoming.url}`.replace(/^([^[]*:.*):(\d+)$/, "[$1]:$2")));
    if ("status" in found) return refuseTunnel(socket, found);
    if (!incoming.headers[NO_REPLY_HEADER]) socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.unshift(head);
    splice(
      socket,
      found.on("error", () => {}),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    env: { ...env, ...clientVariables(join(folder.base, "network"), { ...grant, port }, env) },
    close: () => server.close().closeAllConnections(),
  };
}
