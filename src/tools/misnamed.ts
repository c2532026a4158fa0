// Finds approval rules and call limits whose name fits no tool. Left alone, they would guard nothing.
import { closest } from "../common/closest.ts";
import type { Agent } from "../domain/agent.ts";
import { isCoding } from "../domain/coding.ts";
import { PROGRAM } from "../domain/program.ts";
import type { Listed } from "../domain/tool.ts";
import { BUILTIN, isAmong, withoutPrefix } from "../domain/tool-names.ts";
import { BUILTIN_CATALOG } from "./builtin/catalog.ts";
import { keysOf } from "./builtin/keys.ts";
import { UNCATALOGUED_TOOLS } from "./builtin/standard.ts";

/** Each costs a search for the name that was meant. An agent with more is guarded everywhere. */
const MAX_REPORTED = 20;

const BUILTIN_NAMES: ReadonlySet<string> = new Set([
  ...UNCATALOGUED_TOOLS,
  ...BUILTIN_CATALOG.flatMap(({ id }) => keysOf(id)),
]);

type Guarded = Partial<Pick<Agent, "interrupt_on" | "features" | "program" | "harness" | "subagents">>;
type Path = (string | number)[];

export interface Misnaming {
  path: Path;
  /** The servers that it may have been meant for. Their tools that are not read-only wait for approval. */
  servers: string[];
  message: string;
}

function gatedNames({ interrupt_on = {}, program, harness, subagents }: Guarded): [server: string, names: string[]][] {
  return Object.entries(interrupt_on).flatMap(([server, rules]) => {
    // A program's own tools are known only as it offers them to its model.
    if (server === PROGRAM && (program || isCoding({ harness }) || subagents?.length)) return [];
    const names = Object.keys(rules).filter((name) => rules[name]);
    return names.length > 0 ? [[server, names]] : [];
  });
}

function limitedNames({ features }: Guarded): { name: string; path: Path }[] {
  return (features?.middleware ?? []).flatMap(({ type, enabled, params: { tool_name } }, at) => {
    const name = type === "tool_call_limit" && enabled && typeof tool_name === "string" && tool_name.trim();
    return name ? [{ name, path: ["features", "middleware", at, "params", "tool_name"] }] : [];
  });
}

/** Whether the agent has a guard that can be checked only against what MCP servers list. */
export function namesServerTools(agent: Guarded): boolean {
  return (
    gatedNames(agent).some(([server]) => server !== BUILTIN) ||
    limitedNames(agent).some(({ name }) => !BUILTIN_NAMES.has(name))
  );
}

export function suggestion(written: string, names: Iterable<string>): string {
  const meant = closest(written, [...names]);
  return meant ? ` Did you mean '${meant}'?` : "";
}

export function consequence(servers: readonly string[]): string {
  if (servers.length === 0) return "";
  const names = servers.map((server) => `'${server}'`).join(", ");
  return ` Until that is corrected, the tools of ${names} that are not read-only wait for approval.`;
}

function misnaming(path: Path, servers: string[], fault: string): Misnaming {
  return { path, servers, message: fault + consequence(servers) };
}

/** The servers that list any of these tools, the built-in one among them. */
function serversWith(names: readonly string[], listed: Listed): string[] {
  return [...listed, [BUILTIN, BUILTIN_NAMES] as const].flatMap(([id, tools]) =>
    tools && names.some((name) => isAmong(tools, id, name)) ? [id] : [],
  );
}

/** The rules may also be left over from a server that the agent no longer has, and then they hold up nothing. */
function unknownServer(server: string, names: string[], listed: Listed): Misnaming {
  const ids = [...listed.keys()];
  const bare = names.map((name) => withoutPrefix(server, name));
  const having = serversWith(bare, listed);
  const spellings = (id: string): string[] => (id === BUILTIN ? [id, "builtin_tools"] : [id, id.replace(/^mcp-/, "")]);
  const alike = [...ids, BUILTIN].filter((id) => closest(server, spellings(id)) ?? having.includes(id));
  const servers = alike.length === 0 && names.includes("*") ? ids : alike;
  const fault = `\`interrupt_on\` names the server '${server}', which the agent does not have.`;
  return misnaming(["interrupt_on", server], servers, fault);
}

function* misnamedGates(agent: Guarded, listed: Listed): Generator<Misnaming> {
  for (const [server, names] of gatedNames(agent)) {
    if (server !== BUILTIN && !listed.has(server)) yield unknownServer(server, names, listed);
    const known = server === BUILTIN ? BUILTIN_NAMES : listed.get(server);
    if (!known) continue;
    for (const name of names.filter((written) => written !== "*" && !isAmong(known, server, written))) {
      // The name may be right, and stand under the wrong server.
      const others = serversWith([name], listed);
      const hint = suggestion(withoutPrefix(server, name), known);
      const fault = `\`interrupt_on\` names the tool '${name}', which '${server}' does not have.${hint}`;
      yield misnaming(["interrupt_on", server, name], [server, ...others], fault);
    }
  }
}

function* misnamedLimits(agent: Guarded, listed: Listed): Generator<Misnaming> {
  for (const { name, path } of agent.program || isCoding(agent) ? [] : limitedNames(agent)) {
    const prefixes = [...listed.keys()].filter((id) => name.startsWith(`${id}_`));
    const fits = [...listed].some(([id, tools]) => (tools ? isAmong(tools, id, name) : prefixes.includes(id)));
    if (fits || BUILTIN_NAMES.has(name)) continue;
    const isBuiltin = listed.size === 0 || closest(name, [...BUILTIN_NAMES]) !== undefined;
    const servers = prefixes.length > 0 ? prefixes : [...listed.keys(), ...(isBuiltin ? [BUILTIN] : [])];
    const candidates = servers.flatMap((id) => [...((id === BUILTIN ? BUILTIN_NAMES : listed.get(id)) ?? [])]);
    const hint = suggestion(prefixes[0] ? withoutPrefix(prefixes[0], name) : name, candidates);
    yield misnaming(path, servers, `\`tool_call_limit\` names the tool '${name}', which no server lists.${hint}`);
  }
}

/** `listed` has the servers of the agent and of its subagents, since its guards bind those too. */
export function misnamings(agent: Guarded, listed: Listed): Misnaming[] {
  const found: Misnaming[] = [];
  for (const search of [misnamedGates, misnamedLimits]) {
    for (const one of search(agent, listed)) {
      if (found.length === MAX_REPORTED) {
        return [...found, misnaming(one.path, [BUILTIN, ...listed.keys()], "Yet more names fit no tool.")];
      }
      found.push(one);
    }
  }
  return found;
}
