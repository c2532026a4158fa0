// A document as the JSON text of a row. Dates and bytes are wrapped, in a form that sorts as they do.
import type { Query } from "../store.ts";

interface Wrapped {
  $date?: string;
  $bytes?: string;
}

export function encodeValue(value: unknown): unknown {
  if (value instanceof Date) return { $date: value.toISOString() };
  return value instanceof Uint8Array ? { $bytes: Buffer.from(value).toString("base64") } : value;
}

export function encodeDocument(document: object): string {
  const fields: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(document)) fields[name] = encodeValue(value);
  return JSON.stringify(fields);
}

export function decodeDocument<Document>(text: string, { fields, without }: Query<Document>): Document {
  const stored: Record<string, Wrapped | null> = JSON.parse(text);
  const document: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(stored)) {
    if (fields ? name !== "_id" && !(fields as readonly string[]).includes(name) : without?.includes(name)) continue;
    if (typeof value?.$date === "string") document[name] = new Date(value.$date);
    else document[name] = typeof value?.$bytes === "string" ? Buffer.from(value.$bytes, "base64") : value;
  }
  return document as Document;
}
