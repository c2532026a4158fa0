// What each sender of signed webhooks does: how it signs, how it names a delivery, and what it sends that is no event.
import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { z } from "zod";
import { isSameSecret } from "../access/same-secret.ts";
import type { Signature } from "../domain/triggers.ts";

export interface Delivery {
  /** By lower-case name. */
  headers: Record<string, string | undefined>;
  bytes: Buffer;
}

interface Sender {
  isGenuine(delivery: Delivery, secret: string): boolean;
  /** Why nothing can verify under this secret, if it has the wrong form. */
  secretFault?(secret: string): string | undefined;
  /** What a redelivery has too. */
  deliveryId(headers: Delivery["headers"], body: unknown): string | undefined;
  /** Why a delivery should start no turn, if it should not. */
  ignoredBecause?(headers: Delivery["headers"], body: unknown): string | undefined;
  /** What to answer, if the sender is only checking the address. */
  challenge?(body: unknown): string | undefined;
}

const TOLERANCE_SECONDS = 300;

function matches(given: string | undefined, prefix: string, secret: string, ...signed: (string | Buffer)[]): boolean {
  const hmac = createHmac("sha256", secret);
  for (const part of signed) hmac.update(part);
  return isSameSecret(prefix + hmac.digest("hex"), given ?? "");
}

const slackBody = z
  .object({
    type: z.string(),
    challenge: z.string(),
    event_id: z.string(),
    api_app_id: z.string(),
    event: z.object({ app_id: z.string().optional().catch(undefined) }),
  })
  .partial()
  .catch({});

export const SENDERS: Record<Signature, Sender> = {
  github: {
    isGenuine: ({ headers, bytes }, secret) => matches(headers["x-hub-signature-256"], "sha256=", secret, bytes),
    deliveryId: (headers) => headers["x-github-delivery"],
    ignoredBecause: (headers) => (headers["x-github-event"] === "ping" ? "GitHub was testing the webhook." : undefined),
  },
  slack: {
    isGenuine({ headers, bytes }, secret) {
      const time = headers["x-slack-request-timestamp"];
      const isFresh = Math.abs(Date.now() / 1000 - Number(time)) <= TOLERANCE_SECONDS;
      return isFresh && matches(headers["x-slack-signature"], "v0=", secret, `v0:${time}:`, bytes);
    },
    // A slash command has no id. Its signature at least tells a replay of it.
    deliveryId: (headers, body) => slackBody.parse(body).event_id ?? headers["x-slack-signature"],
    ignoredBecause(_headers, body) {
      const { api_app_id: app, event } = slackBody.parse(body);
      return app && event?.app_id === app ? "It is the Slack app's own message." : undefined;
    },
    challenge(body) {
      const { type, challenge } = slackBody.parse(body);
      return type === "url_verification" ? challenge : undefined;
    },
  },
  standard: {
    isGenuine({ headers, bytes }, secret) {
      try {
        new Webhook(secret).verify(bytes, headers as Record<string, string>, { jsonParse: false });
        return true;
      } catch {
        return false;
      }
    },
    secretFault(secret) {
      try {
        new Webhook(secret);
        return undefined;
      } catch {
        return "Its secret is not `whsec_` and a key in base64";
      }
    },
    deliveryId: (headers) => headers["webhook-id"],
  },
};
