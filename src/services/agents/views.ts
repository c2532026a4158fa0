import type { Access } from "../../access/access.ts";
import type { Action } from "../../access/resources.ts";
import { readDraft } from "../../agents/validation/draft.ts";
import type { AgentDocument } from "../../agents/versions.ts";
import { type Agent, type AgentDialect, agentSchema, DEFAULT_HARNESS } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import type { AgentView } from "./schemas.ts";

/** Clients know the default harness by an older id. */
export const executionId = (id: string): string => (id === DEFAULT_HARNESS ? "dynamic_agents" : id);

export const harnessOf = (dialect: AgentDialect, document: AgentDocument): string =>
  (dialect.read(document).harness as Agent["harness"]).id;

export interface ViewParts {
  access: Access;
  dialect: AgentDialect;
}

/** Each agent in full, with what the caller may do to it. An invalid one is shown too, so that it can be repaired. */
export async function viewAgents(
  { access, dialect }: ViewParts,
  caller: Caller,
  documents: AgentDocument[],
): Promise<AgentView[]> {
  const may = (action: Action): Promise<boolean[]> => access.allows(caller, action, "agent", documents);
  const mayChange = (action: Action): Promise<boolean[]> | boolean[] => (access.readOnly ? [] : may(action));
  const [manage, write, schedule] = await Promise.all([mayChange("manage"), mayChange("write"), may("schedule")]);
  return documents.map((document, at) => {
    const stored = dialect.read(document);
    const fields = agentSchema.safeParse(stored).data ?? { version: 1, ...readDraft(dialect, document).draft };
    const permissions = {
      can_manage: manage[at] === true,
      can_write: write[at] === true,
      can_discover: true,
      can_schedule: schedule[at] === true,
      can_automate: schedule[at] === true,
    };
    const { version = fields.version } = document;
    const view = {
      ...stored,
      ...fields,
      version,
      permissions,
      harness_references: undefined,
      harness_bindings: undefined,
      harness_reuses_id: undefined,
      harness_rollout: undefined,
    };
    return { ...view, execution_harness_id: executionId(harnessOf(dialect, document)) } as AgentView;
  });
}
