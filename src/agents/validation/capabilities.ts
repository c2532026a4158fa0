// Which field of an agent calls for which capability.
import type { CapabilityKey } from "../../harnesses/capabilities.ts";
import { type Builtins, builtinsOf } from "../../tools/builtin/catalog.ts";
import { STANDARD_TOOL_NAMES, switched } from "../../tools/builtin/standard.ts";
import type { Outline } from "./draft.ts";
import { removal, replacement } from "./findings.ts";
import type { FieldPath, Fix } from "./report.ts";

export interface Need {
  name: CapabilityKey;
  /** What a user calls it. */
  label: string;
  path: FieldPath;
  isUsed(agent: Outline): unknown;
  /** Left out where doing without it would make the agent less safe. */
  fix?: Fix;
}

const anyOf = (values: object | undefined): boolean => Object.values(values ?? {}).some(Boolean);
const builtins = ({ builtin_tools = {} }: Outline): Builtins["enabled"] => builtinsOf(builtin_tools).enabled;
const FORM = ["builtin_tools", "request_user_input"];

function memory(name: CapabilityKey, field: string, isUsed: (policy: NonNullable<Outline["memory"]>) => boolean): Need {
  const fix = replacement(["memory", "enabled"], false, "Turn memory off");
  return {
    name,
    label: "memory",
    path: ["memory", field],
    isUsed: (agent) => agent.memory?.enabled && isUsed(agent.memory),
    fix,
  };
}

export const NEEDS: readonly Need[] = [
  {
    name: "tool.mcp",
    label: "MCP tools",
    path: ["allowed_tools"],
    isUsed: (agent) => anyOf(agent.allowed_tools),
    fix: replacement(["allowed_tools"], {}, "Remove all MCP tools"),
  },
  {
    name: "tool.builtin",
    label: "built-in tools",
    path: ["builtin_tools"],
    isUsed: (agent) => builtins(agent).size,
    fix: replacement(["builtin_tools"], switched(STANDARD_TOOL_NAMES, false), "Remove all built-in tools"),
  },
  {
    name: "interrupt.form_input",
    label: "forms",
    path: FORM,
    isUsed: (agent) => builtins(agent).has("request_user_input"),
    fix: removal(FORM, "Stop asking users to fill in forms"),
  },
  {
    name: "interrupt.tool_approval",
    label: "approval rules",
    path: ["interrupt_on"],
    isUsed: (agent) =>
      Object.values(agent.interrupt_on ?? {}).some((rules) => anyOf({ ...rules, request_user_input: false })),
  },
  {
    name: "skills",
    label: "skills",
    path: ["skills"],
    isUsed: (agent) => agent.skills?.length,
    fix: replacement(["skills"], [], "Remove all skills"),
  },
  {
    name: "subagents",
    label: "subagents",
    path: ["subagents"],
    isUsed: (agent) => agent.subagents?.length,
    fix: replacement(["subagents"], [], "Remove all subagents"),
  },
  {
    name: "middleware.portable",
    label: "middleware",
    path: ["features", "middleware"],
    isUsed: (agent) => agent.features?.middleware.some(({ enabled }) => enabled),
    fix: replacement(["features", "middleware"], [], "Remove all middleware, with its limits and redactions"),
  },
  ...(["semantic", "episodic_reference", "procedural"] as const).map((kind) =>
    memory(`memory.${kind}`, "kinds", ({ kinds }) => kinds.includes(kind)),
  ),
  memory("memory.user_scope", "read_scopes", ({ read_scopes }) => read_scopes.includes("user")),
  memory("memory.shared_policy", "read_scopes", (policy) =>
    [...policy.read_scopes, policy.write_scope].some((scope) => scope !== "user"),
  ),
  {
    name: "sandbox.workspace",
    label: "the workspace",
    path: ["workspace", "persistence"],
    isUsed: ({ workspace }) => (workspace?.persistence ?? "none") !== "none",
    fix: replacement(["workspace", "persistence"], "none", "Do without a workspace"),
  },
];
