// Sends a sandbox's request to its host, once, with the host's credentials.
import type { Dispatcher } from "undici";
import type { ReachableHost } from "../../access/secrets/network.ts";
import { EngineError, messageOf } from "../../common/errors.ts";
import { formatAuthority } from "../../domain/network.ts";
import { createDispatcher } from "../../network/outbound.ts";
import { ProxyError } from "../../network/proxy-pools.ts";
import { NonPublicAddressError } from "../../network/public-address.ts";
import type { NetworkSettings } from "../../settings/network.ts";
import { type HeaderList, NotSent, type SandboxAnswer, type SandboxRequest, splitUrl } from "./host.ts";
import { askForRedactable, redactAnswer } from "./redaction.ts";

/** These are about one connection, and go no further than its other end. */
const HOP_HEADER = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|http2-settings|alt-svc)$/;
const REWRITTEN_HEADER = /^(host|content-length|expect)$/;
/** With these, a server may give the request and its credentials to another site or path than was checked. */
const REROUTING_HEADER = /^(forwarded|x[-_](forwarded[-_].*|host|original[-_](url|uri|host)|rewrite[-_]url))$/;

export const credentialsFor = (entry: ReachableHost, url: string): Record<string, string> =>
  url.startsWith("https:") ? entry.headers : {};

function outgoingHeaders({ url, headers }: SandboxRequest, entry: ReachableHost): Record<string, string> {
  const credentials = credentialsFor(entry, url);
  const dropped = [HOP_HEADER, REWRITTEN_HEADER, ...(Object.keys(credentials).length > 0 ? [REROUTING_HEADER] : [])];
  const passed = headers.filter(([name]) => !dropped.some((pattern) => pattern.test(name)));
  return {
    ...Object.fromEntries(entry.redact.length > 0 ? askForRedactable(passed) : passed),
    ...credentials,
  };
}

function whyNotSent(error: unknown, entry: ReachableHost): string {
  const host = formatAuthority(entry);
  if (error instanceof NonPublicAddressError) {
    return `${host} has an address that is not public, so an admin must add it to the agent's workspace.network.`;
  }
  // The operator's proxy and the addresses that a name has are not for a sandbox to know.
  if (error instanceof ProxyError) return `The engine's proxy did not connect to ${host}.`;
  return `The engine could not connect to ${host}: ${(error as NodeJS.ErrnoException).code ?? messageOf(error)}`;
}

/** Calls `onStart` once there is a connection, just before the first byte is written to it. */
function watchingStart(onStart: () => void): Dispatcher.DispatcherComposeInterceptor {
  return (dispatch) => (options, handler) => {
    const start = handler.onRequestStart?.bind(handler);
    handler.onRequestStart = (...args) => {
      onStart();
      start?.(...args);
    };
    return dispatch(options, handler);
  };
}

export class Upstream {
  readonly #dispatchers = new Map<string, Dispatcher>();

  constructor(private readonly settings: NetworkSettings) {}

  /** Follows no redirect. Rejects with `NotSent` if it is certain that nothing was. */
  async send(
    request: SandboxRequest,
    entry: ReachableHost,
    { isWrite, signal }: { isWrite: boolean; signal: AbortSignal },
  ): Promise<SandboxAnswer> {
    const { method, url } = request;
    let hasStarted = false;
    const response = await this.#dispatcherFor(!entry.mayBeNonPublic, isWrite)
      .compose(watchingStart(() => (hasStarted = true)))
      .request({
        ...splitUrl(url),
        method,
        headers: outgoingHeaders(request, entry),
        body: request.body.length > 0 ? request.body : undefined,
        signal,
        // A write has a connection of its own. On one that the host was just closing, its outcome would be unknown.
        ...(isWrite && { idempotent: false, reset: true }),
      })
      .catch((cause: unknown) => {
        if (!hasStarted) throw new NotSent(whyNotSent(cause, entry), { cause });
        throw new EngineError(
          502,
          `${formatAuthority(entry)} gave no answer${isWrite ? ", so the outcome is unknown" : ""}`,
          { cause },
        );
      });
    const { statusCode: status, body } = response;
    // Whoever reads the body is told of a failure. Nobody may have begun to yet.
    body.on("error", () => {});
    const headers = Object.entries(response.headers)
      .filter(([name]) => !HOP_HEADER.test(name))
      .flatMap(([name, values = []]): HeaderList => [values].flat().map((value) => [name, value]));
    if (entry.redact.length === 0) return { status, headers, body };
    const isEmpty = method === "HEAD" || status === 204 || status === 304 || response.headers["content-length"] === "0";
    if (isEmpty) body.resume();
    return redactAnswer({ status, headers }, isEmpty ? undefined : body, entry.redact);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#dispatchers.values()].map((dispatcher) => dispatcher.destroy()));
  }

  #dispatcherFor(publicOnly: boolean, isWrite: boolean): Dispatcher {
    const key = `${publicOnly} ${isWrite}`;
    const dispatcher = this.#dispatchers.get(key) ?? createDispatcher(this.settings, { publicOnly });
    this.#dispatchers.set(key, dispatcher);
    return dispatcher;
  }
}
