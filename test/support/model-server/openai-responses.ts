import {
  demand,
  type Format,
  fileOf,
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
  input_tokens: USAGE.input,
  input_tokens_details: { cached_tokens: USAGE.cached },
  output_tokens: USAGE.output,
  total_tokens: USAGE.input + USAGE.output,
};

const filesOf = (content: Wire): string[] =>
  (Array.isArray(content) ? content : [])
    .filter(({ type }) => type !== "input_text" && type !== "output_text")
    .map((part) => fileOf(part.image_url ?? part.file_data ?? part.file_url));

let responses = 0;
/** By a response's id, the whole history up to its end. */
const stored = new Map<string, Wire[]>();

function historyOf({ input, previous_response_id: previous }: Wire): Wire[] {
  const earlier = previous ? stored.get(previous) : [];
  demand(earlier, `Previous response with id '${previous}' not found.`);
  return [...earlier, ...(typeof input === "string" ? [{ role: "user", content: input }] : input)];
}

function digestInput(input: Wire[]): SeenMessage[] {
  const messages: SeenMessage[] = [];
  for (const item of input) {
    if (item.type === "reasoning") {
      demand(item.encrypted_content === SIGNATURE && item.summary, "invalid_encrypted_content");
    } else if (item.type?.endsWith("_call_output")) {
      messages.push({ ...seen("tool", textOf(item.output), { files: filesOf(item.output) }), callId: item.call_id });
    } else if (item.type?.endsWith("_call")) {
      const last = messages.at(-1)?.role === "assistant" ? messages.pop() : undefined;
      const call = { id: item.call_id, name: item.name, args: item.input ?? JSON.parse(item.arguments) };
      messages.push(seen("assistant", last?.text ?? "", { calls: [...(last?.calls ?? []), call] }));
    } else if (item.type === "agent_message") {
      messages.push(seen("user", textOf(item.content), {}));
    } else if (item.role !== "developer") {
      messages.push(seen(item.role, textOf(item.content), { files: filesOf(item.content) }));
    }
  }
  return messages;
}

function respond({ model, chunks, reasoning, calls, truncated, body }: Output) {
  const serial = ++responses;
  const output: object[] = [];
  /** The frames of one output item: as it opens, what fills it, and as it is when done. */
  function item(empty: Wire, filled: object, events: [type: string, data: object][]) {
    const place = { output_index: output.length, item_id: empty.id };
    output.push({ ...empty, ...filled });
    return [
      namedFrame("response.output_item.added", { ...place, item: empty }),
      ...events.map(([type, data]) => namedFrame(`response.${type}`, { ...place, ...data })),
      namedFrame("response.output_item.done", { ...place, item: output.at(-1) }),
    ];
  }
  const summary = (text: string) => ({ type: "summary_text", text });
  const thinking = reasoning.length
    ? item(
        { id: `rs_${serial}`, type: "reasoning", summary: [] },
        { summary: [summary(reasoning.join(""))], encrypted_content: SIGNATURE },
        [
          ["reasoning_summary_part.added", { summary_index: 0, part: summary("") }],
          ...reasoning.map((delta): [string, object] => ["reasoning_summary_text.delta", { summary_index: 0, delta }]),
        ],
      )
    : [];
  const part = (text: string) => ({ type: "output_text", text, annotations: [] });
  const phase = /gpt-6/.test(model) ? (calls.length ? "commentary" : "final_answer") : undefined;
  const text = chunks.length
    ? item(
        { id: `msg_${serial}`, type: "message", role: "assistant", phase, status: "in_progress", content: [] },
        { status: "completed", content: [part(chunks.join(""))] },
        [
          ["content_part.added", { content_index: 0, part: part("") }],
          ...chunks.map((delta): [string, object] => ["output_text.delta", { content_index: 0, delta }]),
        ],
      )
    : [];
  const called = calls.flatMap(({ id, name, json, input, namespace }: Wire, index) => {
    const call = { id: `fc_${serial}_${index}`, call_id: id, name, ...(namespace && { namespace }) };
    if (input) return item({ ...call, type: "custom_tool_call", input: "" }, { input }, []);
    return item(
      { ...call, type: "function_call", arguments: "" },
      { arguments: json },
      halves(json).map((delta) => ["function_call_arguments.delta", { delta }]),
    );
  });
  const status = truncated ? "incomplete" : "completed";
  const response = { id: `resp_${serial}`, object: "response", model, status: "in_progress", output: [] };
  const whole = { ...response, status, output, usage };
  if (body.store !== false) stored.set(response.id, [...historyOf(body), ...output]);
  return {
    whole,
    head: [namedFrame("response.created", { response }), ...thinking, ...text.slice(0, 2)],
    text: text.slice(2, -1),
    tail: [...text.slice(-1), ...called, namedFrame(`response.${status}`, { response: whole })],
  };
}

export const openAiResponses: Format = {
  name: "openai-responses",
  path: /\/responses$/,

  digest(body) {
    demand(
      !/(^|\/)(o\d|gpt-[56])/.test(body.model) || body.temperature === undefined,
      "Unsupported parameter: 'temperature'",
    );
    demand(!/gpt-4/.test(body.model) || !body.include, "Encrypted content is not supported with this model.");
    demand(!/mistral|deepseek/.test(body.model), "The requested operation is unsupported.");
    return {
      model: body.model,
      system: body.instructions ?? "",
      messages: digestInput(historyOf(body)),
      tools: (body.tools ?? []).map(({ name, parameters }: Wire) => ({ name, schema: parameters })),
    };
  },

  frames: respond,
  whole: (output) => respond(output).whole,

  errorFrame: () => namedFrame("error", { code: "server_error", message: "The server had an error.", param: null }),
};
