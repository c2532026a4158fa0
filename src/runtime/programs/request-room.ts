// Bounds the bytes of the requests that one caller's programs have open. They cannot wait in the replica's budget: a
// request is held for as long as an approval takes, and would keep the same caller's other work waiting that long.

import type { IncomingMessage, ServerResponse } from "node:http";
import { Counts } from "../../common/counts.ts";

export class RequestRoom {
  readonly #held = new Counts();

  /** `largest` is the limit on one request. A caller has room for two of those. */
  constructor(private readonly largest: number) {}

  /** If there is no room, it answers as a busy provider does, so that an SDK tries again. */
  admit(subject: string, request: IncomingMessage, response: ServerResponse): boolean {
    const { "content-length": length = 0, "transfer-encoding": isUnknown } = request.headers;
    const bytes = isUnknown ? this.largest / 2 : Math.min(Number(length), this.largest);
    if (this.#held.of(subject) + bytes > 2 * this.largest) {
      const error = { type: "rate_limit_error", message: "This user's programs have too many large requests open" };
      response.writeHead(429, { "content-type": "application/json", "retry-after": "1", connection: "close" });
      response.end(JSON.stringify({ type: "error", error }));
      return false;
    }
    this.#held.add(subject, bytes);
    response.once("close", () => this.#held.add(subject, -bytes));
    return true;
  }
}
