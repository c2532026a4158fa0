// Node.js's `fetch`, `http` and `https` ignore the proxy variables, so each Node.js process in a sandbox runs this first.
import type { Socket, TcpSocketConnectOpts } from "node:net";

export interface Redirection {
  /** The proxy's. */
  port: number;
  listed: string[];
  /** A pattern for the names of the sandbox itself. */
  loopback: string;
  /** For a CONNECT that gets no reply. */
  headers: string;
}

/** Sends TCP connections to the proxy. Its source is written to a file, so it can use nothing outside itself. */
export function redirectSockets(load: NodeJS.Require, { port, listed, loopback, headers }: Redirection): void {
  const { prototype } = (load("node:net") as typeof import("node:net")).Socket;
  const { writeSync } = load("node:fs") as typeof import("node:fs");
  const connect = prototype.connect as (...args: unknown[]) => Socket;

  prototype.connect = function (this: Socket, ...given: unknown[]): Socket {
    // `net.connect` passes its arguments on as one array.
    const args: unknown[] = Array.isArray(given[0]) ? given[0] : given;
    const [first, second] = args;
    const positional = { port: first, host: typeof second === "string" ? second : undefined };
    const options = (typeof first === "object" ? first : positional) as TcpSocketConnectOpts & { path?: string };
    const host = (options?.host || "localhost").toLowerCase();
    const address = `${host.includes(":") ? `[${host}]` : host}:${options?.port}`;
    const isOwn = new RegExp(loopback).test(host) && !listed.includes(address);
    if (isOwn || options.path || !Number(options.port)) return connect.apply(this, given);

    this.prependOnceListener("connect", () => {
      // To the descriptor, since on a TLS socket `write` would encrypt it.
      const { fd } = (this as unknown as { _handle: { fd: number } })._handle;
      writeSync(fd, `CONNECT ${address} HTTP/1.1\r\n${headers}\r\n\r\n`);
      if (listed.length > 0) return;
      const why = `The sandbox may not reach ${address}. To allow it, add it to the agent's workspace.network.`;
      process.nextTick(() => this.destroy(Object.assign(new Error(why), { code: "EACCES" })));
    });
    const onConnect = args.find((each) => typeof each === "function");
    return connect.call(this, { ...options, host: "127.0.0.1", port }, onConnect);
  };
}
