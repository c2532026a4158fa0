// What is checked and changed in a program's request before any provider sees it.
import { isJsonObject } from "../../common/exact-json.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { Api, Item } from "./api.ts";
import { Unserved } from "./failures.ts";
import { withHiddenCalls } from "./hidden-calls.ts";
import type { RelayHost } from "./host.ts";
import { mapTexts } from "./json.ts";
import { refuseOthersIds } from "./kept-ids.ts";
import { providerToolTest } from "./provider-tools.ts";
import { withSequel } from "./responses/sequels.ts";

/** Fields in which a request names other models than `model`: Anthropic's and LiteLLM's, and OpenRouter's. */
const OTHER_MODELS = ["fallbacks", "models"];

export function historyOf({ requests: { historyField } }: Api, body: JsonObject): Item[] {
  const given = body[historyField];
  if (historyField === "input" && given == null) return [];
  if (historyField === "input" && typeof given === "string") return [{ role: "user", content: given }];
  if (Array.isArray(given) && given.every(isJsonObject)) return given;
  throw new Unserved(`\`${historyField}\` must be a list of objects`);
}

function screened(host: RelayHost, history: Item[]): Item[] {
  let isChanged = false;
  function screen(text: string | number): string | number {
    const clean = typeof text === "string" ? host.screen(text) : text;
    isChanged ||= clean !== text;
    return clean;
  }
  const cleaned = history.map((message) => (message.role === "user" ? mapTexts(message, screen) : message));
  return isChanged ? cleaned : history;
}

export interface Admitted {
  /** As the model is to get it. */
  body: JsonObject;
  /** As the program knows it. */
  history: Item[];
}

export function admit(host: RelayHost, api: Api, given: JsonObject): Admitted {
  const body = { ...given };
  const sent = historyOf(api, body);
  if (body.tools != null && !(Array.isArray(body.tools) && body.tools.every(isJsonObject))) {
    throw new Unserved("`tools` must be a list of objects");
  }
  api.requests.admit(body, providerToolTest(host));
  refuseOthersIds(host, body, sent);
  for (const field of OTHER_MODELS.filter((name) => body[name] != null)) {
    delete body[field];
    host.warn(
      `\`${field}\` was removed from the program's request: the agent and \`program.models\` choose the model.`,
    );
  }
  const history = screened(host, sent);
  const whole = withHiddenCalls(host, api, history, body);
  if (whole !== sent) body[api.requests.historyField] = whole;
  return { body: api.name === "responses" ? withSequel(host, body, whole) : body, history };
}
