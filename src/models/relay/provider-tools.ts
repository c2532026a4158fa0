// Tools that a provider runs itself pass no gate, and reach the network from outside the sandbox.

import { objectOf, objectsOf } from "../../common/json-values.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { RelayHost } from "./host.ts";

/** `web_search` for `web_search_20250305` and `web_search_preview_2025_03_11`. */
export const withoutVersion = (type: string): string => type.replace(/(_preview)?(_\d{8}|_\d{4}_\d\d_\d\d)?$/, "");

/** Gives the test of whether the agent allows a type of tool. It warns the user of each that the agent does not. */
export function providerToolTest(host: RelayHost): (type: string) => boolean {
  const listed = host.agent.program?.provider_tools ?? [];
  return (type) => {
    const name = withoutVersion(type.slice(0, 100));
    if (listed.includes(type) || listed.includes(name)) return true;
    host.warn(
      `The tool '${name}' was removed from the program's request, since the provider would run it outside the ` +
        "sandbox. To allow it, list it in `program.provider_tools`.",
    );
    return false;
  };
}

/** Without a search tool, the model could never load a deferred tool, and providers refuse the request. */
function loadAtOnce(tools: JsonObject[]): void {
  for (const tool of tools) {
    delete tool.defer_loading;
    loadAtOnce(objectsOf(tool.tools));
  }
}

/** Removes tools from a request, or from an item that lists more of them, and with them what depends on them. */
export function keepTools(holder: JsonObject, keeps: (tool: JsonObject) => boolean): void {
  const offered = objectsOf(holder.tools);
  const removed = new Set(offered.filter((tool) => !keeps(tool)));
  if (removed.size === 0) return;
  const kept = offered.filter((tool) => !removed.has(tool));
  holder.tools = kept;
  const choice = objectOf(holder.tool_choice);
  for (const { type, name } of removed) {
    if (String(type).startsWith("tool_search")) loadAtOnce(kept);
    if (choice.type === type || (name && choice.name === name)) delete holder.tool_choice;
  }
  const isRequest = holder.type === undefined;
  if (isRequest && kept.length === 0) {
    for (const field of ["tools", "tool_choice", "parallel_tool_calls"]) delete holder[field];
  }
}
