import type { Writer } from "./service/writers.ts";
import type { Place } from "./state/binding.ts";

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en-US")} ${noun}${amount === 1 ? "" : "s"}`;
}

export function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 90_000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${Math.round(milliseconds / 60_000)} min`;
}

export function shorten(text: string): string {
  return text.length > 120 ? `${text.slice(0, 119)}…` : text;
}

export function describePlace({ environmentId, databaseName, clusterFingerprint }: Place): string {
  return `'${environmentId}' (database '${databaseName}' on '${clusterFingerprint}')`;
}

export function describeWriters(list: Writer[]): string {
  return list
    .map(
      ({ service, host, schemaVersion: version }) =>
        `${service} on ${host}${version === undefined ? "" : ` (schema version ${version})`}`,
    )
    .join(", ");
}
