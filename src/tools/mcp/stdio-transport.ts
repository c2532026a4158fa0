// A server as a child process. The SDK's own transport copies all that it has read for each chunk of a long message.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import type { Readable } from "node:stream";
import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import type { Hold } from "../../common/byte-budget.ts";
import { stringifyJson } from "../../common/exact-json.ts";
import { ServerFault, tooLargeFault } from "./faults.ts";
import { deliver } from "./wire.ts";

const KILL_AFTER_MILLISECONDS = 2000;
const NEWLINE = 10;

export interface Program {
  command: string;
  args: readonly string[];
  cwd?: string;
  /** The whole environment: nothing of the engine's is added. */
  env: NodeJS.ProcessEnv;
  maxMessageBytes: number;
  /** Room in memory for a message, charged to the session's user. */
  hold(): Hold;
  /** Told the last whole lines of standard error, if the process ends unasked. Returns what may be shown. */
  onCrash(lastWords: string): string;
}

export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;
  #child: ChildProcessWithoutNullStreams | undefined;
  #closing = Promise.resolve();

  constructor(private readonly program: Program) {}

  async start(): Promise<void> {
    const { command, args, cwd, env } = this.program;
    // `spawn` would report this as a missing command.
    if (cwd && !existsSync(cwd)) throw new ServerFault("The folder in `cwd` does not exist on the engine's host");
    const child = spawn(command, args, { cwd, env });
    // Such as a write to a process that has just ended, of which `close` tells.
    for (const emitter of [child, child.stdin]) emitter?.on("error", () => {});
    await once(child, "spawn").catch(({ code }) => {
      throw new ServerFault(`The command could not be started (${code})`);
    });
    this.#child = child;
    let lastWords = "";
    // It rejects only when `close` destroys the stream.
    const reading = this.#read(child.stdout).catch(() => {});
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      lastWords += text;
      if (lastWords.length > 4000) lastWords = lastWords.slice(-4000).replace(/^[^\n]*/, "");
    });
    child.once("close", async (code, signal) => {
      // The last answer may still be waiting for room.
      await reading;
      if (!this.#child) return;
      const output = this.program.onCrash(lastWords);
      this.#fail(new ServerFault(`The server's process ended (${signal ?? `exit code ${code}`})`, { output }));
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(`${stringifyJson(message)}\n`);
  }

  /** Whoever calls it waits until the process has ended, even if the SDK called it first. */
  close(): Promise<void> {
    if (this.#child) this.#closing = this.#stop(this.#child);
    return this.#closing;
  }

  async #stop(child: ChildProcessWithoutNullStreams): Promise<void> {
    this.#child = undefined;
    this.onclose?.();
    // A launcher such as npx may not pass a signal on, but the end of its input reaches the server.
    child.stdin.end();
    if (child.kill()) {
      const timer = setTimeout(() => child.kill("SIGKILL"), KILL_AFTER_MILLISECONDS);
      await new Promise((resolve) => child.once("exit", resolve));
      clearTimeout(timer);
    }
    child.stdout.destroy();
    child.stderr.destroy();
  }

  #fail(fault: ServerFault): void {
    this.onerror?.(fault);
    void this.close();
  }

  async #read(output: Readable): Promise<void> {
    const { maxMessageBytes } = this.program;
    const hold = this.program.hold();
    const line: Buffer[] = [];
    let lineBytes = 0;
    try {
      for await (const chunk of output as AsyncIterable<Buffer>) {
        for (let start = 0; start < chunk.length && this.#child; ) {
          const newline = chunk.indexOf(NEWLINE, start);
          const end = newline < 0 ? chunk.length : newline + 1;
          line.push(chunk.subarray(start, end));
          lineBytes += end - start;
          start = end;
          if (lineBytes > maxMessageBytes) return this.#fail(tooLargeFault(maxMessageBytes));
          await hold.resize(lineBytes);
          if (newline < 0) continue;
          lineBytes = 0;
          // Many servers print a banner or a log line where only messages belong.
          await deliver(Buffer.concat(line.splice(0)), hold, (message) => this.onmessage?.(message)).catch(() => {});
        }
      }
    } finally {
      hold.release();
    }
  }
}
