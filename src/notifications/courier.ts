// One attempt to post a notification.
import { Webhook } from "standardwebhooks";
import type { Dispatcher } from "undici";
import { createDispatcher, send } from "../network/outbound.ts";
import { NonPublicAddressError } from "../network/public-address.ts";
import type { NetworkSettings } from "../settings/network.ts";
import type { Delivery } from "./delivery.ts";
import type { Destination } from "./targets.ts";

export const ATTEMPT_SECONDS = 10;

/** Without `error`, it has arrived. */
export interface Attempt extends Pick<Delivery, "http_status" | "error"> {
  /** Trying again would change nothing. */
  isFinal?: boolean;
  retryAfterSeconds?: number;
}

/** The headers of Standard Webhooks. The time is the attempt's, since receivers refuse an old one. */
function headersOf({ _id, body, headers }: Delivery, key: Buffer | undefined): Record<string, string> {
  const now = new Date();
  return {
    ...headers,
    "content-type": "application/json",
    "user-agent": "harness-engine",
    "webhook-id": _id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    ...(key && { "webhook-signature": new Webhook(key, { format: "raw" }).sign(_id, now, body) }),
  };
}

/** An error's own message may name the host, which can be part of a secret. */
function unanswered(error: Error & { code?: unknown }): Attempt {
  if (error instanceof NonPublicAddressError) {
    return { error: "Its host is not public, and no admin has added it", isFinal: true };
  }
  if (error.name === "TimeoutError") return { error: `There was no answer within ${ATTEMPT_SECONDS} seconds` };
  return { error: `The request failed${typeof error.code === "string" ? ` (${error.code})` : ""}` };
}

export class Courier {
  readonly #public: Dispatcher;
  readonly #anywhere: Dispatcher;

  constructor(settings: NetworkSettings) {
    this.#public = createDispatcher(settings, { publicOnly: true });
    this.#anywhere = createDispatcher(settings);
  }

  /** It follows no redirect, and keeps nothing of the answer's body. */
  async post(delivery: Delivery, { url, mayBeNonPublic, signingKey }: Destination): Promise<Attempt> {
    try {
      const answer = await send(mayBeNonPublic ? this.#anywhere : this.#public, url, {
        method: "POST",
        headers: headersOf(delivery, signingKey),
        body: delivery.body,
        signal: AbortSignal.timeout(ATTEMPT_SECONDS * 1000),
      });
      await answer.body.dump();
      const { statusCode: http_status } = answer;
      if (http_status >= 200 && http_status < 300) return { http_status };
      const retryAfterSeconds = Number(answer.headers["retry-after"]) || undefined;
      return { http_status, error: `It answered ${http_status}`, isFinal: http_status === 410, retryAfterSeconds };
    } catch (error) {
      return unanswered(error as Error);
    }
  }

  /** Cuts off the requests in flight. */
  async close(): Promise<void> {
    await Promise.all([this.#public.destroy(), this.#anywhere.destroy()]);
  }
}
