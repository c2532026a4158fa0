// Events as the journal stores them.
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { parseJson, stringifyJson } from "../common/exact-json.ts";
import type { DeltaType, EventType, RunEvent } from "../domain/events.ts";
import type { Namespace } from "../domain/messages.ts";
import type { Entry } from "./entry.ts";

/** Deltas that follow each other share one item and one time, so a token costs little more than its text. */
export type PackedEvent = [type: EventType, at: number, data: object] | PackedDeltas;
export type PackedDeltas = [type: DeltaType, at: number, namespace: Namespace, texts: string[]];

/** Events repeat the facts and each other, and are seldom read, so they are kept compressed. */
export function packEvents(events: PackedEvent[]): Uint8Array {
  return deflateRawSync(stringifyJson(events), { level: 1, memLevel: 4, windowBits: 12, chunkSize: 1024 });
}

/** The same events, with the data of each but the deltas passed through `change`. */
export function mapPackedEvents(stored: Uint8Array, change: (data: object) => unknown): Uint8Array {
  const events = parseJson(inflateRawSync(stored).toString()) as PackedEvent[];
  return packEvents(events.map((event) => (event[3] ? event : [event[0], event[1], change(event[2]) as object])));
}

/** `last` is the sequence of the last event in `stored`. */
export function unpackEvents(stored: Uint8Array, last: number): RunEvent[] {
  const events = (parseJson(inflateRawSync(stored).toString()) as PackedEvent[]).flatMap(([type, at, data, texts]) =>
    texts
      ? texts.map((text) => ({ sequence: 0, type, data: { text, namespace: data }, at }))
      : [{ sequence: 0, type, data, at }],
  );
  for (const [index, event] of events.entries()) event.sequence = last - events.length + 1 + index;
  return events as RunEvent[];
}

/** None once they have expired. Their sequences are right only if the entry was read with its `last`. */
export function eventsOf({ events, last = 0 }: Pick<Entry, "events" | "last">): RunEvent[] {
  return events ? unpackEvents(events, last) : [];
}
