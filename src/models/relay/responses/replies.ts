// A reply's items are its output items.

import { objectOf, objectsOf } from "../../../common/json-values.ts";
import { mapValues } from "../../../common/map-values.ts";
import type { Usage } from "../../../domain/model.ts";
import { type ResponsesUsage, readResponsesUsage } from "../../formats/openai-responses.ts";
import { ProviderError } from "../../provider-error.ts";
import type { Replies } from "../api.ts";
import { readCall, writeCall } from "./calls.ts";

/** A response repeats these from its request, so they are not recorded. Each has its default here. */
const ECHOED = {
  instructions: null,
  max_output_tokens: null,
  metadata: {},
  parallel_tool_calls: true,
  previous_response_id: null,
  reasoning: null,
  temperature: null,
  text: { format: { type: "text" } },
  tool_choice: "auto",
  tools: [],
  top_p: null,
};

function writeUsage({ input_tokens, output_tokens = 0, cached_input_tokens = 0 }: Usage): object | null {
  if (input_tokens === undefined) return null;
  return {
    input_tokens,
    input_tokens_details: { cached_tokens: cached_input_tokens },
    output_tokens,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: input_tokens + output_tokens,
  };
}

export const replies: Replies = {
  read({ output, ...envelope }) {
    if (!Array.isArray(output)) throw new ProviderError("unreadable", "The provider's answer has no output");
    return { envelope, items: objectsOf(output) };
  },

  write: ({ envelope, items }) => ({ ...envelope, output: items }),
  readCall,
  writeCall,
  usage: ({ usage }) => readResponsesUsage(objectOf(usage) as ResponsesUsage),
  recordedFields: ["id", "created_at", "status", "incomplete_details", "end_turn"],

  envelope: (known, usage, request) => ({
    object: "response",
    error: null,
    incomplete_details: null,
    ...mapValues(ECHOED, (usual, field) => request[field] ?? usual),
    ...known,
    usage: writeUsage(usage),
  }),
};
