import type { ServerResponse } from "node:http";

/**
 * Gives a test of whether all of `response` has gone to its connection. `writableFinished` is no such test: it is also
 * true of one that was ended after its connection broke, and so was thrown away.
 */
export function watchDelivery(response: ServerResponse): () => boolean {
  let isDelivered = false;
  response.once("finish", () => (isDelivered = true));
  return () => isDelivered;
}
