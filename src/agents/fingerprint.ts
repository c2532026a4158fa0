import { hash } from "node:crypto";

function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (typeof value !== "object" || value === null || value instanceof Date) return JSON.stringify(value ?? null);
  const present = Object.entries(value).filter(([, part]) => part !== undefined);
  present.sort(([one], [other]) => (one < other ? -1 : 1));
  return `{${present.map(([key, part]) => `${JSON.stringify(key)}:${canonical(part)}`)}}`;
}

/** The SHA-256 of a value as compact JSON, with sorted keys and in ASCII, which a client in any language can repeat. */
export function fingerprint(value: unknown): string {
  const ascii = canonical(value).replace(
    /[\u007f-\uffff]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  return `sha256:${hash("sha256", ascii)}`;
}
