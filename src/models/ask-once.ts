import type { ModelCall, ModelReply, ModelRequest } from "../domain/model.ts";
import type { Settings } from "../settings/settings.ts";
import { Attempts, SILENCE, withRetries } from "./attempts.ts";

/** A model call outside any turn. Nothing is streamed to a client, so even one that broke off halfway is retried. */
export function askOnce(
  call: ModelCall,
  { text, ...request }: Omit<ModelRequest, "messages" | "tools"> & { text: string },
  settings: Pick<Settings, "HARNESS_ENGINE_MODEL_RETRY_SECONDS">,
): Promise<ModelReply> {
  const attempts = new Attempts(SILENCE, (attempt) => call(attempt, SILENCE));
  const backoff = { retries: 2, factor: 2, firstSeconds: settings.HARNESS_ENGINE_MODEL_RETRY_SECONDS };
  return withRetries(attempts, { ...request, messages: [{ role: "user", text }], tools: [] }, backoff);
}
