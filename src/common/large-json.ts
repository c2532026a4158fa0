import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";

const SLICE_CHARACTERS = 1024 * 1024;

/** `JSON.stringify` for a value with megabytes of text in it, in parts, and with a turn of the event loop after each. */
export async function largeJson(value: object): Promise<Buffer[]> {
  const marker = randomUUID();
  const texts: string[] = [];
  const outline = JSON.stringify(value, (_, field: unknown) =>
    typeof field === "string" && field.length > SLICE_CHARACTERS && texts.push(field) ? marker : field,
  );
  const parts: Buffer[] = [];
  for (const [index, piece] of outline.split(marker).entries()) {
    parts.push(Buffer.from(piece));
    const text = texts[index] ?? "";
    for (let start = 0; start < text.length; start += SLICE_CHARACTERS) {
      await setImmediate();
      // A pair of surrogates that is cut in two is written as two escapes, which read back as the pair.
      parts.push(Buffer.from(JSON.stringify(text.slice(start, start + SLICE_CHARACTERS)).slice(1, -1)));
    }
  }
  return parts;
}
