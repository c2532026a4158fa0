import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { stringifyJson } from "../../common/exact-json.ts";
import { failure, NO_TOOLS, type Tool, type ToolSource, unavailable } from "../../domain/tool.ts";
import { defineTool, thought } from "../define.ts";
import { type BuiltinId, builtinsOf, configOf } from "./catalog.ts";
import { currentDatetime } from "./datetime.ts";
import { requestUserInput } from "./form.ts";
import type { Web } from "./web/client.ts";
import { curlTool } from "./web/curl.ts";
import { fetchUrlTool } from "./web/fetch-url.ts";

const userInfo = defineTool({
  name: "user_info",
  description: "Gets the name, email and groups of the user, and the client that they are using.",
  parameters: { thought },
  repeatable: true,
  contained: true,
  run: (_, { scope }) => stringifyJson({ ...scope.caller.profile, client_context: scope.clientContext }),
});

const selfIdentity = defineTool({
  name: "self_identity",
  description: "Gets your own name, description and model. Use it whenever you need to know who you are.",
  parameters: { thought },
  repeatable: true,
  contained: true,
  run(_, { scope }) {
    const { _id: id, name, description, model, ui } = scope.agent;
    const gradient_theme = ui?.gradient_theme ?? null;
    const modelUsed = { model_id: model.id, model_provider: model.provider };
    return JSON.stringify({ id, name, description: description || null, ...modelUsed, gradient_theme });
  },
});

const wait = defineTool({
  name: "wait",
  description: "Waits, for example before checking on something again.",
  parameters: { seconds: z.number(), thought },
  repeatable: true,
  contained: true,
  async run({ seconds }, { scope, signal }) {
    const { max_seconds } = configOf(scope.agent, "wait");
    const shown = Number.isInteger(seconds) ? seconds.toFixed(1) : seconds;
    if (seconds <= 0) return failure("Wait duration must be positive");
    if (seconds > max_seconds) return failure(`Wait duration ${shown}s exceeds maximum allowed (${max_seconds}s)`);
    await sleep(seconds * 1000, undefined, { signal });
    return `Waited for ${shown} seconds`;
  },
});

export function createBuiltinSource(web: Web): ToolSource {
  const tools: Record<BuiltinId, Tool> = {
    fetch_url: fetchUrlTool(web),
    curl: curlTool(web),
    current_datetime: currentDatetime,
    user_info: userInfo,
    wait,
    request_user_input: requestUserInput,
    self_identity: selfIdentity,
  };
  return ({ agent }) => {
    if (!agent.builtin_tools) return NO_TOOLS;
    const { enabled, faults } = builtinsOf(agent.builtin_tools);
    const reasons = faults.map(({ field, message }) => `A built-in tool is unavailable. ${field}: ${message}`);
    return { ...unavailable(...reasons), tools: [...enabled.keys()].map((id) => tools[id]) };
  };
}
