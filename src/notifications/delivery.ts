// One notice on its way to one target, as it is stored.
import type { Holder } from "../access/secrets/places.ts";
import { incarnationOf } from "../domain/incarnation.ts";
import type { NotifyTarget } from "../domain/notify.ts";

export const DELIVERIES_COLLECTION = "harness_notifications";
export const DELIVERY_STATUSES = ["pending", "delivered", "failed"] as const;

export interface Delivery {
  /** Sent as `webhook-id`, with every attempt. */
  _id: string;
  /** The document whose `notify` asked for it. See `holderKey`. */
  holder: string;
  holder_type: Holder["type"];
  holder_id: string;
  /** A digest of who owns that document. One owner's receivers share a limit on requests in flight. */
  owner: string;
  /** See `targetId`. */
  target: string;
  /** The target's `url` as it is written, so with no secret's value. */
  url: string;
  format: NotifyTarget["format"];
  type: string;
  title: string;
  body: string;
  headers?: Record<string, string>;
  run_id?: string;
  entry?: string;
  created_at: Date;

  status: (typeof DELIVERY_STATUSES)[number];
  /** While it is pending: when to try next. A replica claims an attempt by moving this on, and sets `sending`. */
  due_at?: Date;
  sending?: boolean;
  attempts: number;
  /** Attempts since it was made or last resent. */
  failures: number;
  attempted_at?: Date;
  http_status?: number;
  error?: string;
}

/** A document that takes a deleted one's id gets none of its deliveries. */
export const holderKey = (holder: Holder): string => `${holder.type}/${incarnationOf(holder)}/${holder._id}`;
