// What an agent can count on. The engine supplies most of it, so a harness declares only where it differs.
import { z } from "zod";

export const LEVELS = ["native", "emulated", "unsupported", "unavailable"] as const;

/** `native`: by the harness. `emulated`: by the engine. `unsupported`: impossible. `unavailable`: not set up here. */
export type CapabilityLevel = (typeof LEVELS)[number];

export interface Capability {
  level: CapabilityLevel;
  explanation: string;
  constraints: Record<string, unknown>;
}

const BY_THE_ENGINE = {
  "stream.text": "Text reaches the client as the model writes it.",
  "stream.reasoning": "Reasoning streams apart from the answer.",
  "stream.usage": "Each model call reports its tokens.",
  "stream.replay": "A run's events replay from any cursor.",
  "invoke.non_streaming": "A turn can be answered in one response.",
  "session.multi_turn": "Each turn sees the turns before it.",
  "session.cross_replica_resume": "Another replica carries a conversation on, also from a pause.",
  "session.clear": "A cleared conversation starts from nothing.",
  "thread.durable_commit": "A turn is stored before it is reported done.",
  "thread.eviction_restore": "A conversation is restored from the store alone.",
  "interrupt.form_input": "The agent can ask the user to fill in a form.",
  "interrupt.tool_approval": "A tool call can wait for a decision.",
  "interrupt.multi_tool": "Several calls of one message are decided together.",
  "tool.mcp": "Tools of MCP servers.",
  "tool.builtin": "The built-in tools, such as files and to-dos.",
  "tool.caller_credentials": "Tools act with the caller's credentials, which the harness never sees.",
  "tool.partial_availability": "A server that is down costs only its own tools.",
  "tool.cancellation": "A cancel does not wait for a running tool.",
  "input.images": "Images in a message reach the model.",
  "input.documents": "Documents in a message reach the model.",
  skills: "The agent's skills are offered to the model.",
  subagents: "The agent can delegate to other agents.",
  "subagents.mixed_harness": "A subagent may run on another harness than its parent.",
  "middleware.portable": "Middleware, such as retries and limits, wraps each model call.",
  "memory.semantic": "Facts are remembered across conversations.",
  "memory.episodic_reference": "Earlier conversations can be referred to.",
  "memory.procedural": "Ways of working are remembered.",
  "memory.user_scope": "Each user's memory is their own.",
  "memory.shared_policy": "Memory that users share is written only as policy allows.",
  "observability.metrics": "Runs are counted and timed.",
  "observability.tracing": "Runs, model calls and tool calls are traced.",
  "observability.trace_propagation": "A run joins the trace of its request.",
  "observability.redaction": "Provider errors and credentials stay out of what clients see.",
  "runtime.cancel": "A cancel stops the model call at once and keeps the partial text.",
  "runtime.restart": "Restarting the runtime keeps the conversation.",
  "runtime.bounded_cleanup": "The harness lets go of a turn as soon as it has ended.",
  "runtime.lease_fencing": "A turn that has ended can change nothing.",
  "runtime.eviction_recovery": "A run that a stopping replica parks is finished by another.",
} as const;

const BY_A_SANDBOX = {
  "runtime.sandbox_isolation": "The harness runs apart from the engine, with no credential.",
  "sandbox.workspace": "The agent has a shell on its own files.",
} as const;

export type CapabilityKey = keyof typeof BY_THE_ENGINE | keyof typeof BY_A_SANDBOX;

/** Other names that clients know a capability by. */
const ALIASES = {
  streaming: "stream.text",
  human_input: "interrupt.tool_approval",
  "thread.persistence": "thread.durable_commit",
  "session.cross_replica": "session.cross_replica_resume",
  "memory.long_term": "memory.semantic",
  "tools.broker": "tool.mcp",
  "multi_agent.delegation": "subagents",
  "sandbox.isolation": "runtime.sandbox_isolation",
} as const satisfies Record<string, CapabilityKey>;

export type CapabilityName = CapabilityKey | keyof typeof ALIASES;
export type Capabilities = Record<CapabilityName, Capability>;
export type DeclaredCapabilities = Partial<Record<CapabilityKey, Pick<Capability, "level"> & Partial<Capability>>>;

export const CAPABILITY_MEANINGS: Record<CapabilityKey, string> = { ...BY_THE_ENGINE, ...BY_A_SANDBOX };
export const CAPABILITY_KEYS = Object.keys(CAPABILITY_MEANINGS) as CapabilityKey[];
export const CAPABILITY_NAMES = [...CAPABILITY_KEYS, ...Object.keys(ALIASES)] as CapabilityName[];

export const SANDBOX_KEYS = Object.keys(BY_A_SANDBOX) as CapabilityKey[];

/** A misspelt key or level is refused, since the harness would go on claiming what it meant to decline. */
export const declaredCapabilitiesSchema = z.partialRecord(
  z.enum(CAPABILITY_KEYS),
  z.object({
    level: z.enum(LEVELS),
    explanation: z.string().optional(),
    constraints: z.record(z.string(), z.unknown()).optional(),
  }),
);

/** What a sandbox gives is up to the deployment. A harness can only decline it. */
export function asDeployed(
  declared: DeclaredCapabilities,
  deployed: Partial<Record<CapabilityKey, boolean>>,
): DeclaredCapabilities {
  const given = SANDBOX_KEYS.filter((key) => declared[key]?.level !== "unsupported");
  const levels = given.map((key) => [key, { level: deployed[key] ? "emulated" : "unavailable" }]);
  return { ...declared, ...Object.fromEntries(levels) };
}

export function isSupplied({ level }: Capability): boolean {
  return level === "native" || level === "emulated";
}

export function effectiveCapabilities(declared: DeclaredCapabilities): Capabilities {
  const capabilities = {} as Capabilities;
  for (const key of CAPABILITY_KEYS) {
    const level = key in BY_THE_ENGINE ? "emulated" : "unavailable";
    capabilities[key] = { level, explanation: CAPABILITY_MEANINGS[key], constraints: {}, ...declared[key] };
  }
  for (const [alias, key] of Object.entries(ALIASES)) capabilities[alias as CapabilityName] = capabilities[key];
  return capabilities;
}
