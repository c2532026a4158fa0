// The `.env` file of the current folder. It fills in what the environment leaves unset.
import { statSync } from "node:fs";

const ENV_FILE = ".env";

/** By name, for the variables that came from the file. */
const lines = new Map<string, number>();

/** Into `process.env`, since cloud SDKs read their own variables there. */
export async function loadEnvFile(): Promise<void> {
  if (!statSync(ENV_FILE, { throwIfNoEntry: false })?.isFile()) return;
  const { readEnvFile } = await import("./files/env.ts");
  for (const [name, { value, line }] of readEnvFile(ENV_FILE)) {
    if (process.env[name]?.trim()) continue;
    process.env[name] = value;
    lines.set(name, line);
  }
}

/** Puts the file and line before each line of `message` that is about a variable from there. */
export function withEnvLines(message: string): string {
  return message.replace(/^\w+(?=[:.])/gm, (name) =>
    lines.has(name) ? `${ENV_FILE}:${lines.get(name)}: ${name}` : name,
  );
}
