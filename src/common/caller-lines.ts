import { EngineError } from "./errors.ts";
import { type Serial, serial } from "./serial.ts";

/** Work stays in line when its client leaves, so the limit on open requests does not bound a line. */
const LONGEST_LINE = 1000;

/** Does each caller's long jobs one at a time, so that a hundred of them take no more of a replica than one does. */
export class CallerLines {
  readonly #lines = new Map<string, { length: number; inOrder: Serial }>();

  /** `job` must not wait for another job of these lines. */
  async run<Result>(subject: string, job: () => Promise<Result>): Promise<Result> {
    const line = this.#lines.get(subject) ?? { length: 0, inOrder: serial() };
    if (line.length >= LONGEST_LINE) {
      const message = "Too many of your requests are waiting. Try again in a moment.";
      throw new EngineError(503, message, { code: "too_many_requests", retryAfterSeconds: 5 });
    }
    line.length++;
    this.#lines.set(subject, line);
    try {
      return await line.inOrder(job);
    } finally {
      if (--line.length === 0) this.#lines.delete(subject);
    }
  }
}
