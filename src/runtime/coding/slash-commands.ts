// OpenCode takes any message that begins with a slash for a command, and drops one that it does not know, such as
// "/health returns 500", without a word.
import { setTimeout as sleep } from "node:timers/promises";
import type { AvailableCommand } from "@agentclientprotocol/sdk";
import { deferred } from "../../common/deferred.ts";

/** It lists its commands just after its session opens. */
const LISTING_MS = 3000;
/** It has this one, and does not list it. */
const UNLISTED = "compact";

export class SlashCommands {
  readonly #listed = deferred();
  #names = new Set<string>();

  learn(commands: readonly AvailableCommand[]): void {
    this.#names = new Set(commands.map(({ name }) => name));
    this.#listed.resolve();
  }

  /** The message, in a form that reaches the model unless it is one of the program's commands. */
  async escape(message: string): Promise<string> {
    const name = /^\s*\/(\S*)/.exec(message)?.[1];
    if (name === undefined || name === UNLISTED) return message;
    await Promise.race([this.#listed.promise, sleep(LISTING_MS, undefined, { ref: false })]);
    return this.#names.has(name) ? message : `User: ${message}`;
  }
}
