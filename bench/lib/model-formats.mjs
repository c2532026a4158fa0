// The wire formats of the scripted model, by path. They check nothing, so as to leave the CPU to what is measured.

/** @type {(id: string, delta: object, finish?: string, more?: object) => string} */
function chunk(id, delta, finish = null, more = {}) {
  const choices = [{ index: 0, delta, finish_reason: finish }];
  const body = { id, object: "chat.completion.chunk", created: 1, model: "example-model", choices, ...more };
  return `data: ${JSON.stringify(body)}\n\n`;
}

const usage = { prompt_tokens: 10, completion_tokens: 10, total_tokens: 20 };
const finish = (id, reason) => `${chunk(id, {}, reason)}${chunk(id, {}, null, { choices: [], usage })}data: [DONE]\n\n`;

const chatCompletions = {
  toolNames: ({ tools }) => tools.map((tool) => tool.function.name),
  resultsThisTurn({ messages }) {
    const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
    return turn.filter(({ role }) => role === "tool").length;
  },
  opening: (id) => chunk(id, { role: "assistant", content: "" }),
  text: (id, content) => chunk(id, { content }),
  closing: (id) => finish(id, "stop"),
  call(id, { name, args }) {
    const call = { index: 0, id: `call_${id}`, type: "function", function: { name, arguments: JSON.stringify(args) } };
    return chunk(id, { role: "assistant", tool_calls: [call] }) + finish(id, "tool_calls");
  },
};

const event = (type, fields) => `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
const message = { type: "message", role: "assistant", model: "example-model", content: [] };
const startBlock = (id, block) =>
  event("message_start", { message: { ...message, id, usage: { input_tokens: 10, output_tokens: 0 } } }) +
  event("content_block_start", { index: 0, content_block: block });
const addToBlock = (delta) => event("content_block_delta", { index: 0, delta });
const stop = (reason) =>
  event("content_block_stop", { index: 0 }) +
  event("message_delta", { delta: { stop_reason: reason }, usage: { output_tokens: 10 } }) +
  event("message_stop");

const anthropicMessages = {
  toolNames: ({ tools }) => tools.map(({ name }) => name),
  resultsThisTurn({ messages }) {
    const isResult = ({ content }) => content[0].type === "tool_result";
    const asked = messages.findLastIndex((each) => each.role === "user" && !isResult(each));
    return messages.slice(asked).filter(isResult).length;
  },
  opening: (id) => startBlock(id, { type: "text", text: "" }),
  text: (_, text) => addToBlock({ type: "text_delta", text }),
  closing: () => stop("end_turn"),
  call: (id, { name, args }) =>
    startBlock(id, { type: "tool_use", id: `call_${id}`, name, input: {} }) +
    addToBlock({ type: "input_json_delta", partial_json: JSON.stringify(args) }) +
    stop("tool_use"),
};

export const FORMATS = { "/v1/chat/completions": chatCompletions, "/v1/messages": anthropicMessages };
