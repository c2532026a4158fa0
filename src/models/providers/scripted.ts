// A stand-in for a model, so that the engine, its demos and its examples run with no key and no network.
import { setTimeout as sleep } from "node:timers/promises";
import { stringifyJson } from "../../common/exact-json.ts";
import type { JsonObject, Message, ToolDescriptor } from "../../domain/messages.ts";
import type { ModelChoice } from "../../domain/model.ts";
import type { Provider, ProviderRequest } from "../provider.ts";
import { wireToolName } from "../wire-names.ts";
import { sampleValue } from "./sample-value.ts";

export const SCRIPTED_MODEL: ModelChoice = { provider: "scripted", id: "scripted-demo" };

const WORD_GAP_MS = 8;
const NOTICE =
  "I am the built-in scripted model, not a real one. For real answers, restart with OPENAI_API_KEY, " +
  "ANTHROPIC_API_KEY or OPENAI_BASE_URL (for Ollama) set.";

interface Script {
  text: string;
  calls?: { name: string; json: string }[];
}

function quote(text: string, length: number): string {
  const line = text.slice(0, length).replace(/\s+/g, " ").trim();
  return `"${line.toWellFormed()}${text.length > length ? "…" : ""}"`;
}

/** Finds each `call TOOL {json}`, one to a line, that names an offered tool. */
function requestedCalls(text: string, tools: readonly ToolDescriptor[]): { name: string; json: string }[] {
  return text.split("\n").flatMap((line) => {
    const name = /\bcall\s+([^\s{]+)/i.exec(line)?.[1];
    if (!name || !tools.some((tool) => tool.name === name)) return [];
    const json = line.includes("{") ? line.slice(line.indexOf("{"), line.lastIndexOf("}") + 1 || undefined) : "{}";
    return [{ name, json }];
  });
}

function script(messages: readonly Message[], tools: readonly ToolDescriptor[]): Script {
  const said = messages.filter(({ role }) => role === "user").map(({ text }) => text);
  const latest = said.at(-1) ?? "";
  const results = messages
    .slice(messages.findLastIndex(({ role }) => role !== "tool") + 1)
    .flatMap((message) => (message.role === "tool" ? [`${message.name} answered: ${quote(message.text, 400)}`] : []));

  // Each `, then call` waits for a reply of its own, since a hand-off changes which tools there are.
  const since = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
  const step = results.length > 0 ? since.filter(({ role }) => role === "assistant").length : 0;
  const calls = requestedCalls(latest.split(/, then (?=call\s)/i)[step] ?? "", tools);
  if (calls.length > 0) return { text: `Calling ${calls.map(({ name }) => name).join(" and ")}.`, calls };
  if (results.length > 0) return { text: results.join("\n") };

  const heard = `You said ${quote(latest, 80)}.`;
  const history = `That is your message number ${said.length} here; the first was ${quote(said[0] ?? "", 80)}.`;
  const names = tools.slice(0, 12).map(({ name }) => name);
  const offer = `To see a tool run, write: call TOOL {"argument": "value"}. My tools include ${names.join(", ")}.`;
  const paragraphs = said.length > 1 ? [`${heard} ${history}`, NOTICE] : [`Hello! ${heard}`, NOTICE];
  return { text: [...paragraphs, ...(names.length > 0 ? [offer] : [])].join("\n\n") };
}

/** Frameworks get typed output by forcing a call to a tool with a name like these. */
const ANSWERING_TOOL = /final|result|output|answer|respon/i;

/** Makes what the script says fit the request's tool choice and output schema. */
function constrained({ messages, tools, options: { toolChoice, output } }: ProviderRequest): Script {
  const named =
    typeof toolChoice === "object" ? tools.filter(({ name }) => wireToolName(name) === toolChoice.name) : undefined;
  const offered = toolChoice === "none" ? [] : (named ?? tools);
  const free = script(messages, offered);
  if (free.calls) return output ? { ...free, text: "" } : free;
  const [opening = ""] = free.text.split("\n\n");
  const sample = (schema: JsonObject): string => stringifyJson(sampleValue(schema, opening));
  const forced =
    (named || toolChoice === "required") && (offered.find(({ name }) => ANSWERING_TOOL.test(name)) ?? offered[0]);
  if (forced) return { text: "", calls: [{ name: forced.name, json: sample(forced.inputSchema) }] };
  return output ? { text: sample(output.schema) } : free;
}

export const scriptedProvider: Provider = {
  defaultModel: SCRIPTED_MODEL.id,
  files: { inline: [], linked: [] },
  secrets: [],
  askLimits: async () => ({ contextWindow: 200_000 }),
  async stream(request, reply) {
    const { text, calls = [] } = constrained(request);
    for (const word of text.split(/(?<=\s)/)) {
      reply.text(word);
      await sleep(WORD_GAP_MS, undefined, { signal: request.signal });
    }
    for (const { name, json } of calls) reply.callArguments(reply.openCall(undefined, wireToolName(name)), json);
    reply.finish("complete");
  },
};
