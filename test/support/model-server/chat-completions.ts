import {
  dataFrame,
  demand,
  type Format,
  fileOf,
  halves,
  type Output,
  seen,
  textOf,
  USAGE,
  type Wire,
} from "./format.ts";

const usage = {
  prompt_tokens: USAGE.input,
  completion_tokens: USAGE.output,
  total_tokens: USAGE.input + USAGE.output,
  prompt_tokens_details: { cached_tokens: USAGE.cached },
};
const finishReason = ({ truncated, calls }: Output) => (truncated ? "length" : calls.length ? "tool_calls" : "stop");
const isSystem = ({ role }: Wire) => role === "system" || role === "developer";

function digestMessage({ role, content, tool_calls, tool_call_id }: Wire) {
  demand(tool_calls?.length !== 0, "tool_calls must not be an empty list");
  demand(content != null || tool_calls, "a message needs content or tool calls");
  if (role === "tool") return { role, text: textOf(content), callId: tool_call_id };
  const calls = tool_calls?.map((call: Wire) => {
    demand(call.id.length <= 40, `call id ${call.id} is too long`);
    return { id: call.id, name: call.function.name, args: JSON.parse(call.function.arguments) };
  });
  const parts = Array.isArray(content) ? content.filter((part) => part.type !== "text") : [];
  const files = parts.map((part) => fileOf(part.image_url?.url ?? part.file.file_data));
  return seen(role, textOf(content), { calls, files });
}

export const chatCompletions: Format = {
  name: "chat-completions",
  path: /\/chat\/completions$/,

  digest(body) {
    demand(body.tools?.length !== 0, "tools must not be an empty list");
    if (/^(o\d|gpt-5)/.test(body.model)) {
      demand(body.temperature === undefined && !body.max_tokens, "this model takes no temperature or max_tokens");
    }
    return {
      model: body.model,
      system: body.messages.map((message: Wire) => (isSystem(message) ? textOf(message.content) : "")).join(""),
      messages: body.messages.filter((message: Wire) => !isSystem(message)).map(digestMessage),
      tools: (body.tools ?? []).map((tool: Wire) => ({ name: tool.function.name, schema: tool.function.parameters })),
    };
  },

  frames(output) {
    const envelope = { id: "chatcmpl-1", object: "chat.completion.chunk", created: 1, model: output.model };
    const chunk = (delta: object, finish_reason: string | null = null) =>
      dataFrame({ ...envelope, choices: [{ index: 0, delta, finish_reason }] });
    const calls = output.calls.flatMap(({ id, name, json }, index) => [
      chunk({ tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] }),
      ...halves(json).map((part) => chunk({ tool_calls: [{ index, function: { arguments: part } }] })),
    ]);
    return {
      head: [
        chunk({ role: "assistant", content: "" }),
        ...output.reasoning.map((reasoning_content) => chunk({ reasoning_content })),
      ],
      text: output.chunks.map((content) => chunk({ content })),
      tail: [
        ...calls,
        chunk({}, finishReason(output)),
        dataFrame({ ...envelope, choices: [], usage }),
        "data: [DONE]\n\n",
      ],
    };
  },

  whole(output) {
    const calls = output.calls.map(({ id, name, json }) => ({
      id,
      type: "function",
      function: { name, arguments: json },
    }));
    const message = { role: "assistant", content: output.chunks.join(""), ...(calls.length && { tool_calls: calls }) };
    const choices = [{ index: 0, message, finish_reason: finishReason(output) }];
    return { id: "chatcmpl-1", object: "chat.completion", created: 1, model: output.model, choices, usage };
  },

  errorFrame: () => dataFrame({ error: { type: "server_error", message: "The server had an error." } }),
};
