// The `task` tool. The engine runs the subagent; this decides which agent that is, and whether the caller may use it.
import { z } from "zod";
import type { Access } from "../../access/access.ts";
import { EngineError } from "../../common/errors.ts";
import type { Agent } from "../../domain/agent.ts";
import { isReplaced, REPLACED } from "../../domain/incarnation.ts";
import type { ToolResult } from "../../domain/messages.ts";
import type { Scope } from "../../domain/scope.ts";
import { type Listed, NO_TOOLS, type ToolSet, type ToolSource, unavailable } from "../../domain/tool.ts";
import type { AgentReader } from "../../store/agent-reader.ts";
import { hasTool } from "../builtin/standard.ts";
import { defineTool } from "../define.ts";
import type { Shrink } from "../files/large-results.ts";
import type { McpSource } from "../mcp/source.ts";
import { namesServerTools } from "../misnamed.ts";

const GENERAL_PURPOSE = "general-purpose";
const GENERAL_PURPOSE_PROMPT =
  "Another agent has given you a task. Carry it out with your tools. That agent sees only your last message, so " +
  "put everything it needs there.";
const GUIDANCE = `## Subagents

Use \`task\` for work of many steps that can be done apart from this conversation. Its \`subagent_type\` is one of:

- ${GENERAL_PURPOSE}: has the same tools as you.`;

const UNREACHABLE: ToolSet = { tools: [], warnings: ["Subagents are unavailable: the tool task is turned off."] };

type Reference = Agent["subagents"][number];

export interface SubagentParts {
  agents: AgentReader;
  access: Access;
  mcp: Pick<McpSource, "mayUseCallerToken" | "toolNames">;
  shrink: Shrink;
}

const referencesOf = ({ _id, subagents }: Agent): Reference[] => subagents.filter(({ agent_id }) => agent_id !== _id);

/** The model is told the name too, since a prompt may use it: "ask the researcher". */
function listing({ agent_id, name, description }: Reference): string {
  const isTelling = name.trim() !== "" && name !== agent_id;
  return `\n- ${agent_id}: ${description}${isTelling ? ` (Known as "${name}".)` : ""}`;
}

const absence = (id: string, agent: Agent | undefined): string =>
  `Subagent '${id}' is unavailable. It ${agent ? "is disabled" : "no longer exists"}.`;

/** A stored agent is the same object until it is edited, and so is this form of it. */
const subagentForms = new WeakMap<Agent, Agent>();

/** A subagent works on its parent's files and skills, and starts no workflow. */
export function asSubagent(agent: Agent): Agent {
  const builtin_tools = agent.builtin_tools && { ...agent.builtin_tools, workflows: undefined };
  const form = subagentForms.get(agent) ?? { ...agent, builtin_tools, skills: [] };
  subagentForms.set(agent, form);
  return form;
}

export function createSubagentSource({ agents, access, mcp, shrink }: SubagentParts): ToolSource {
  /** Refuses an agent that has only taken the id of the one that `parent` names. */
  async function namedAgent(parent: Agent, id: string, read = agents.get): Promise<Agent | undefined> {
    const agent = await read(id);
    if (!agent || !isReplaced(parent, { type: "agent", id }, agent)) return agent;
    throw new EngineError(409, REPLACED, { code: "agent_replaced" });
  }

  async function subagentOf({ agent: parent, caller, warn }: Scope, type: string): Promise<Agent | undefined> {
    if (referencesOf(parent).some(({ agent_id }) => agent_id === type)) {
      // Asked again whenever the call is re-entered, since another person may have resumed the turn.
      await access.requireAgent(caller, type, "use");
      const agent = await namedAgent(parent, type, agents.reread);
      if (agent?.enabled) return asSubagent(agent);
      warn(absence(type, agent));
      return undefined;
    }
    return type === GENERAL_PURPOSE
      ? { ...parent, system_prompt: GENERAL_PURPOSE_PROMPT, features: undefined }
      : undefined;
  }

  async function unknownType({ agent }: Scope, type: string): Promise<ToolResult> {
    const listed = await Promise.all(
      referencesOf(agent).map(({ agent_id }) => namedAgent(agent, agent_id).catch(() => {})),
    );
    const types = [...listed.flatMap((other) => (other?.enabled ? other._id : [])), GENERAL_PURPOSE];
    const allowed = types.map((name) => `\`${name}\``).join(", ");
    const text = `We cannot invoke subagent ${type} because it does not exist, the only allowed types are ${allowed}`;
    return { text, isError: true };
  }

  const task = defineTool({
    name: "task",
    description: "Has a subagent carry out a task, and returns its answer. Calls in one message run side by side.",
    parameters: {
      description: z.string().min(1).describe("All that the subagent will know: the task, and what to report."),
      subagent_type: z.string(),
    },
    kind: "delegation",
    contained: true,
    async run({ description, subagent_type }, context) {
      const agent = await subagentOf(context.scope, subagent_type);
      if (!agent) return unknownType(context.scope, subagent_type);
      // Tool policies do not see a delegation.
      return shrink({ text: (await context.delegate(agent, description)).trimEnd() }, context);
    },
  });
  const plain: ToolSet = { tools: [task], guidance: GUIDANCE };

  /** The subagent, or why it cannot be used. */
  async function find(parent: Agent, id: string): Promise<Agent | string> {
    try {
      const agent = await namedAgent(parent, id);
      return agent?.enabled ? agent : absence(id, agent);
    } catch (error) {
      if (!(error instanceof EngineError)) throw error;
      return `Subagent '${id}' is unavailable. ${error.message}`;
    }
  }

  /** An agent's guards bind its subagents, so they may name a tool that only a subagent has. */
  async function listedBy(subagents: Agent[], { agent, edited = agent, caller }: Scope): Promise<Listed | undefined> {
    if (!namesServerTools(agent) && !namesServerTools(edited)) return undefined;
    const mayUse = await access.allows(caller, "use", "agent", subagents);
    const listing = subagents.flatMap(({ _id, allowed_tools }, at) =>
      Object.entries(allowed_tools)
        .filter(([id, allowed]) => allowed && !agent.allowed_tools[id])
        .map(async ([id]) => [id, mayUse[at] ? await mcp.toolNames(id, caller, _id) : undefined] as const),
    );
    return new Map(await Promise.all(listing));
  }

  async function withSubagents(scope: Scope): Promise<ToolSet> {
    const references = referencesOf(scope.agent);
    const found = await Promise.all(references.map(({ agent_id }) => find(scope.agent, agent_id)));
    const subagents = found.filter((one) => typeof one !== "string");
    const lines = references.map((reference, at) => (typeof found[at] === "string" ? "" : listing(reference)));
    // Asked now, since the run may be handed over before a subagent has begun.
    const usesToken = await Promise.all(subagents.map((agent) => mcp.mayUseCallerToken(agent)));
    return {
      ...unavailable(...found.filter((one) => typeof one === "string")),
      tools: plain.tools,
      guidance: GUIDANCE + lines.join(""),
      needsCallerToken: access.needsCallerToken || usesToken.includes(true),
      listed: await listedBy(subagents, scope),
    };
  }

  return (scope) => {
    const { agent, parent } = scope;
    if (parent) return NO_TOOLS;
    if (!hasTool(agent, "task")) return agent.subagents.length === 0 ? NO_TOOLS : UNREACHABLE;
    return agent.subagents.length === 0 ? plain : withSubagents(scope);
  };
}
