import { duration } from "../format.ts";
import type { Progress } from "../run/context.ts";
import { redact } from "./connection.ts";

export interface Output {
  write(text: string): unknown;
  isTTY?: boolean;
  columns?: number;
}

const barWidth = 20;

/** Log lines and progress: a bar on a terminal, and a line now and then anywhere else. */
export class Terminal {
  readonly #output: Output;
  #start?: Progress & { at: number };
  #shownAt = 0;
  #hasBar = false;

  constructor(output: Output) {
    this.#output = output;
  }

  log(message: string): void {
    this.#output.write(`${this.#hasBar ? "\r\x1b[K" : ""}${redact(message)}\n`);
    this.#hasBar = false;
  }

  progress(progress: Progress, now = performance.now()): void {
    const { id, phase, done, total } = progress;
    const { isTTY, columns = 80 } = this.#output;
    if (this.#start?.id !== id) this.#shownAt = now;
    if (this.#start?.id !== id || this.#start.phase !== phase) this.#start = { ...progress, at: now };
    if (now - this.#shownAt < (isTTY ? 100 : 10_000)) return;
    this.#shownAt = now;

    const elapsed = now - this.#start.at;
    let figures = `for ${duration(elapsed)}`;
    if (done !== undefined && total) {
      const share = Math.min(1, done / total);
      const rate = (done - (this.#start.done ?? 0)) / elapsed;
      const bar = isTTY ? `[${"#".repeat(Math.round(share * barWidth)).padEnd(barWidth)}] ` : "";
      const left = rate > 0 ? `, ${duration(Math.max(0, total - done) / rate)} left` : "";
      figures = `${bar}${Math.floor(share * 100)}% of ${total.toLocaleString("en-US")}${left}`;
    }
    if (isTTY) {
      this.#output.write(`\r\x1b[K${`${figures}  ${phase}`.slice(0, columns - 1)}`);
      this.#hasBar = true;
    } else {
      this.log(`${id}: ${phase}, ${figures}`);
    }
  }
}
