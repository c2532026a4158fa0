import { vi } from "vitest";
import { COMMANDS } from "../../src/cli/command.ts";
import { environmentOf } from "../cli/support.ts";
import type { Client } from "./client.ts";

/** Runs a command in this process as the caller of `client`, and gives what it printed. */
export async function printedFor(client: Client, name: string, ...args: string[]): Promise<string> {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  try {
    await (await COMMANDS[name].load()).run(args, environmentOf(client));
    return write.mock.calls.map(([text]) => Buffer.from(text).toString()).join("");
  } finally {
    write.mockRestore();
  }
}
