import {
  demand,
  type Format,
  halves,
  namedFrame,
  type Output,
  type SeenMessage,
  SIGNATURE,
  seen,
  textOf,
  USAGE,
  type Wire,
} from "./format.ts";

const usage = {
  input_tokens: USAGE.input - USAGE.cached,
  cache_read_input_tokens: USAGE.cached,
  cache_creation_input_tokens: 0,
  output_tokens: USAGE.output,
};
const stopReason = ({ truncated, calls }: Output) =>
  truncated ? "max_tokens" : calls.length ? "tool_use" : "end_turn";
const blocksOf = (content: Wire): Wire[] => (typeof content === "string" ? [{ type: "text", text: content }] : content);
let replies = 0;

function message(model: string, content: object[], stop_reason: string | null) {
  return {
    id: `msg_${++replies}`,
    type: "message",
    role: "assistant",
    model,
    content,
    stop_reason,
    stop_sequence: null,
    usage,
  };
}

function digestMessage({ role, content }: Wire): SeenMessage[] {
  const blocks = blocksOf(content);
  const ofType = (...types: string[]) => blocks.filter(({ type }) => types.includes(type));
  demand(blocks.length > 0, "a message must have content");
  for (const { text } of ofType("text")) demand(text.trim(), "text blocks must not be blank");
  for (const { signature } of ofType("thinking")) demand(signature === SIGNATURE, "invalid signature of thinking");
  const results = ofType("tool_result").map((block, index): SeenMessage => {
    demand(blocks[index] === block, "tool results must come first in their message");
    demand(!block.is_error || textOf(block.content), "an error result must have content");
    return { role: "tool", text: textOf(block.content), callId: block.tool_use_id };
  });
  const calls = ofType("tool_use").map(({ id, name, input }) => {
    demand(/^[\w-]+$/.test(id), `invalid call id ${id}`);
    return { id, name, args: input };
  });
  const files = ofType("image", "document").map(({ source }) => {
    demand(source.url || /^image\/|^application\/pdf$/.test(source.media_type), "unsupported media type");
    return source.media_type ?? source.url;
  });
  if (role === "assistant") return [seen(role, textOf(blocks), { calls })];
  // Messages of the user that follow each other travel as one, a block each.
  const said = ofType("text").map(({ text }, index, all) =>
    seen(role, text, index === all.length - 1 ? { files } : {}),
  );
  return [...results, ...said];
}

export const anthropicMessages: Format = {
  name: "anthropic-messages",
  path: /\/v1\/messages$/,

  digest(body, { headers }) {
    demand(headers["anthropic-version"], "the anthropic-version header is required");
    demand(body.max_tokens > (body.thinking?.budget_tokens ?? 0), "max_tokens is required, above any thinking budget");
    demand(
      !body.thinking || body.thinking.type === "disabled" || (body.temperature ?? 1) === 1,
      "thinking takes no temperature",
    );
    const system = blocksOf(body.system ?? []);
    for (const { text } of system) demand(text.trim(), "system blocks must not be blank");
    const blocks = [
      ...system,
      ...(body.tools ?? []),
      ...body.messages.flatMap(({ content }: Wire) => blocksOf(content)),
    ];
    demand(blocks.filter((block) => block.cache_control).length <= 4, "at most 4 blocks may have cache_control");
    return {
      model: body.model,
      system: textOf(system),
      messages: body.messages.flatMap(digestMessage),
      tools: (body.tools ?? []).map((tool: Wire) => ({ name: tool.name, schema: tool.input_schema })),
    };
  },

  frames(output) {
    let blocks = 0;
    function block(content_block: object, deltas: object[]) {
      const index = blocks++;
      return [
        namedFrame("content_block_start", { index, content_block }),
        ...deltas.map((delta) => namedFrame("content_block_delta", { index, delta })),
        namedFrame("content_block_stop", { index }),
      ];
    }
    const thoughts = output.reasoning.map((thinking) => ({ type: "thinking_delta", thinking }));
    const signed = [...thoughts, { type: "signature_delta", signature: SIGNATURE }];
    const thinking = thoughts.length ? block({ type: "thinking", thinking: "", signature: "" }, signed) : [];
    const words = output.chunks.map((text) => ({ type: "text_delta", text }));
    const text = words.length ? block({ type: "text", text: "" }, words) : [];
    const calls = output.calls.flatMap(({ id, name, json }) =>
      block(
        { type: "tool_use", id, name, input: {} },
        halves(json).map((partial_json) => ({ type: "input_json_delta", partial_json })),
      ),
    );
    const start = namedFrame("message_start", { message: message(output.model, [], null) });
    const delta = { stop_reason: stopReason(output), stop_sequence: null };
    return {
      head: [start, namedFrame("ping"), ...thinking, ...text.slice(0, 1)],
      text: text.slice(1, -1),
      tail: [
        ...text.slice(-1),
        ...calls,
        namedFrame("message_delta", { delta, usage: { output_tokens: USAGE.output } }),
        namedFrame("message_stop"),
      ],
    };
  },

  whole(output) {
    const text = output.chunks.length ? [{ type: "text", text: output.chunks.join("") }] : [];
    const calls = output.calls.map(({ id, name, json }) => ({ type: "tool_use", id, name, input: JSON.parse(json) }));
    return message(output.model, [...text, ...calls], stopReason(output));
  },

  errorFrame: () => namedFrame("error", { error: { type: "overloaded_error", message: "Overloaded" } }),
};
