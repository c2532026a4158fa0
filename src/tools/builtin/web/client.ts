// Requests that a model directs. Each hop is checked by its name, and then by the address that is connected to.
import type { Readable } from "node:stream";
import { legacyHookDecode, normalizeEncoding } from "@exodus/bytes/encoding.js";
import type { Dispatcher } from "undici";
import type { Hold, Reserve } from "../../../common/byte-budget.ts";
import { collect } from "../../../common/collect.ts";
import { reserveFor } from "../../../domain/tool.ts";
import { urlCredentials } from "../../../network/basic-auth.ts";
import { decompressed } from "../../../network/decompress.ts";
import { type OutboundOptions, send } from "../../../network/outbound.ts";
import { NonPublicAddressError } from "../../../network/public-address.ts";
import { isDomainAllowed } from "./domains.ts";

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
/** Any other header may be a credential, and stays with the origin that it was written for. */
const TRAVELLING_HEADERS = ["accept", "accept-language", "content-type", "range", "user-agent"];

/** Its message is for the model. */
export class WebError extends Error {}
export class NetworkError extends WebError {
  constructor(
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }
}
export class WebTimeout extends Error {}

export interface Reach {
  allowed_domains: string;
  https_only: boolean;
  allow_non_public_urls: boolean;
}

export interface WebRequest {
  url: string;
  method: string;
  /** By lower-case name. Undefined takes a default header away. */
  headers: Record<string, string | undefined>;
  body?: string;
  followsRedirects: boolean;
  /** It can only lower the limit. */
  maxRedirects?: number;
  /** Accepts any certificate. It has effect only beside `allow_non_public_urls`. */
  insecure?: boolean;
  timeoutSeconds: number;
}

export interface WebResponse {
  url: string;
  status: number;
  headers: Dispatcher.ResponseData["headers"];
  contentType: string;
  text: string;
  /** Of the body, in bytes. */
  size: number;
  redirects: number;
}

function checkUrl(text: string, base: URL | undefined, reach: Reach): URL {
  const url = URL.parse(text, base?.href);
  if (!url || !/^https?:$/.test(url.protocol)) throw new WebError("Invalid URL - must start with http:// or https://");
  if (reach.https_only && url.protocol !== "https:") throw new WebError("Only https:// URLs are allowed");
  if (isDomainAllowed(reach.allowed_domains, url.hostname)) return url;
  throw new WebError(`Domain '${url.hostname}' is not allowed. Allowed patterns: ${reach.allowed_domains}`);
}

function redirected(sent: WebRequest, status: number, leavesOrigin: boolean): WebRequest {
  const becomesGet = status === 303 ? sent.method !== "HEAD" : status <= 302 && sent.method === "POST";
  const headers = Object.entries(sent.headers).filter(
    ([name]) => (!leavesOrigin || TRAVELLING_HEADERS.includes(name)) && !(becomesGet && name === "content-type"),
  );
  return { ...sent, headers: Object.fromEntries(headers), ...(becomesGet && { method: "GET", body: undefined }) };
}

/** Compression is never asked for, but some servers keep their files that way. */
function uncompressed({ headers, body }: Dispatcher.ResponseData): Readable {
  return decompressed(body, String(headers["content-encoding"])) ?? body;
}

export class Web {
  readonly #publicOnly: Dispatcher;
  readonly #anywhere: Dispatcher;
  readonly #anywhereUnverified: Dispatcher;

  constructor(
    private readonly maxBytes: number,
    dispatcherFor: (options: OutboundOptions) => Dispatcher,
  ) {
    this.#publicOnly = dispatcherFor({ publicOnly: true });
    this.#anywhere = dispatcherFor({});
    this.#anywhereUnverified = dispatcherFor({ insecure: true });
  }

  /** Rejects with a `WebError` or a `WebTimeout`, unless `signal` aborts. */
  async send(first: WebRequest, reach: Reach, signal: AbortSignal, hold?: Hold): Promise<WebResponse> {
    const timeout = AbortSignal.timeout(Math.ceil(first.timeoutSeconds * 1000));
    try {
      return await this.#follow(first, reach, AbortSignal.any([signal, timeout]), hold);
    } catch (error) {
      if (signal.aborted || error instanceof WebError) throw error;
      if (timeout.aborted) throw new WebTimeout();
      if (error instanceof NonPublicAddressError) {
        throw new WebError(`URL host must resolve only to publicly routable IP addresses: ${error.message}`);
      }
      const { message, code } = error as NodeJS.ErrnoException;
      throw new NetworkError(`Network error: ${message || code}`, code);
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#publicOnly, this.#anywhere, this.#anywhereUnverified].map((agent) => agent.destroy()));
  }

  async #follow(first: WebRequest, reach: Reach, signal: AbortSignal, hold?: Hold): Promise<WebResponse> {
    const anywhere = first.insecure ? this.#anywhereUnverified : this.#anywhere;
    const dispatcher = reach.allow_non_public_urls ? anywhere : this.#publicOnly;
    let url = checkUrl(first.url, undefined, reach);
    const maxRedirects = Math.min(first.maxRedirects ?? MAX_REDIRECTS, MAX_REDIRECTS);
    for (let hop = first, redirects = 0; redirects <= maxRedirects; redirects++) {
      const { method, body } = hop;
      const login = urlCredentials(url);
      const headers = {
        accept: "*/*",
        "user-agent": "harness-engine",
        authorization: login && `Basic ${login}`,
        ...hop.headers,
      };
      const response = await send(dispatcher, url, {
        method,
        headers,
        body,
        signal,
        headersTimeout: 0,
        bodyTimeout: 0,
      });
      const { statusCode: status } = response;
      const location = hop.followsRedirects && REDIRECTS.includes(status) && response.headers.location;
      if (!location) {
        const contentType = String(response.headers["content-type"] ?? "");
        const bytes =
          method === "HEAD"
            ? Buffer.from(await response.body.bytes())
            : await this.#read(response, reserveFor({ hold, signal }));
        const charset = /charset="?([\w-]+)/i.exec(contentType)?.[1] ?? "";
        const encoding = normalizeEncoding(charset) ?? "utf-8";
        return {
          url: url.href,
          status,
          headers: response.headers,
          contentType,
          size: bytes.length,
          redirects,
          text: legacyHookDecode(bytes, encoding),
        };
      }
      await response.body.dump();
      const next = checkUrl(String(location), url, reach);
      hop = redirected(hop, status, next.origin !== url.origin);
      url = next;
    }
    throw new WebError(`Too many redirects (>${maxRedirects})`);
  }

  async #read(response: Dispatcher.ResponseData, reserve: Reserve): Promise<Buffer> {
    // A body that declares too many bytes is given up at its first piece. A 304 may declare them and have no body.
    const limit = Number(response.headers["content-length"]) > this.maxBytes ? 0 : this.maxBytes;
    const bytes = await collect(uncompressed(response), limit, reserve);
    if (!bytes) throw new WebError(`The response is larger than ${this.maxBytes} bytes`);
    return bytes;
  }
}
