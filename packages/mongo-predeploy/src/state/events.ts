import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { ClientSession, Document } from "mongodb";
import type { Actor, Store } from "./store.ts";

export function actorOf(actor = "unknown"): Actor {
  return { actor, host: hostname() };
}

/** Adds to the timeline in `<prefix>_metadata`. */
export async function recordEvent(store: Store, event: string, fields: Document, session?: ClientSession) {
  await store.metadata.insertOne({ _id: `event:${randomUUID()}`, event, at: new Date(), ...fields }, { session });
}
