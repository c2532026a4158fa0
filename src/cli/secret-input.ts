// Reads a secret's value from a pipe, or from a terminal without showing it.
import { createInterface } from "node:readline/promises";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { MAX_VALUE_CHARACTERS } from "../services/secrets/schemas.ts";
import { readAnswer } from "./prompt.ts";

async function readPiped(): Promise<string> {
  const parts: Buffer[] = [];
  let bytes = 0;
  for await (const part of process.stdin as AsyncIterable<Buffer>) {
    parts.push(part);
    bytes += part.length;
    if (bytes > 4 * MAX_VALUE_CHARACTERS) break;
  }
  const text = legacyHookDecode(Buffer.concat(parts), "utf-8");
  if (text.length > MAX_VALUE_CHARACTERS || bytes > 4 * MAX_VALUE_CHARACTERS) {
    throw new Error(`The value is longer than ${MAX_VALUE_CHARACTERS.toLocaleString("en")} characters.`);
  }
  if (/[\0\ufffd]/.test(text)) throw new Error("The value is not UTF-8 text. Encode it as base64.");
  return text;
}

/** With no output to write to, readline shows nothing of what is typed. */
function readTyped(name: string): Promise<string> {
  const reader = createInterface({ input: process.stdin, terminal: true });
  process.stderr.write(`Value of ${name} (not shown): `);
  return readAnswer(reader)
    .catch(() => Promise.reject(new Error("Nothing was set.")))
    .finally(() => process.stderr.write("\n"));
}

export function readSecretValue(name: string): Promise<string> {
  return process.stdin.isTTY ? readTyped(name) : readPiped();
}
