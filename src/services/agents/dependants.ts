// Which agents use an MCP server, a skill, a model or another agent, so that whoever deletes it can be told first.
import type { Access } from "../../access/access.ts";
import { RESOURCES } from "../../access/resources.ts";
import { findReferred, names, type Referred } from "../../agents/bound-references.ts";
import { type Draft, readDraft } from "../../agents/validation/draft.ts";
import type { AgentDocument } from "../../agents/versions.ts";
import { EngineError } from "../../common/errors.ts";
import { giveWay } from "../../common/pace.ts";
import type { AgentDialect } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import { isReplaced, type Reference } from "../../domain/incarnation.ts";
import { providerId } from "../../domain/model.ts";
import { AGENTS_COLLECTION } from "../../store/agent-reader.ts";
import type { Store } from "../../store/store.ts";
import type { Dependants, Dependency } from "./schemas.ts";

const BATCH_SIZE = 200;

interface RegisteredModel extends Referred {
  model_id?: string;
  provider?: string;
}

interface Usage {
  /** An agent that uses the thing holds one of these somewhere. Looking for them is far cheaper than parsing it. */
  ids: string[];
  isUsedBy(agent: Draft, document: AgentDocument): boolean;
}

function modelUsage({ _id, model_id: id = _id, provider = "" }: RegisteredModel): Usage {
  const isIt = (otherId: unknown, otherProvider: unknown): boolean =>
    otherId === id && providerId(String(otherProvider)) === providerId(provider);
  return {
    ids: [id],
    isUsedBy: ({ model, features }) =>
      isIt(model?.id, model?.provider) ||
      (features?.middleware ?? []).some(
        ({ enabled, params }) => enabled && isIt(params.model_id, params.model_provider),
      ),
  };
}

function referenceUsage(type: Reference["type"], thing: Referred): Usage {
  const ids = type === "skill" && thing.id ? [thing._id, thing.id] : [thing._id];
  return {
    ids,
    isUsedBy: (agent, document) =>
      ids.some((id) => names(agent, { type, id }) && !isReplaced(document, { type, id }, thing)),
  };
}

export class AgentDependants {
  constructor(private readonly parts: { store: Store; access: Access; dialect: AgentDialect }) {}

  /** For those who may delete the thing. Agents that the caller may not read are only counted. */
  async of(caller: Caller, { type, id }: Dependency): Promise<Dependants> {
    const { store, access } = this.parts;
    const [thing] =
      type === "llm_model"
        ? await store.collection<RegisteredModel>(RESOURCES[type].collection).find({ where: { _id: id } })
        : await findReferred(store, type, [id]);
    // Only admins pass for what does not exist, so others cannot tell it from what is not theirs.
    await access.require(caller, "delete", type, thing ?? { _id: id });
    if (!thing) throw new EngineError(404, `"${id}" not found`, { code: "not_found" });

    const usage = type === "llm_model" ? modelUsage(thing) : referenceUsage(type, thing);
    const found: Dependants = { agents: [], hidden: 0 };
    for await (const users of this.#usersOf(usage)) {
      const mayRead = await access.allows(caller, "read", "agent", users);
      for (const [at, { _id, name }] of users.entries()) {
        if (mayRead[at]) found.agents.push({ id: _id, name: String(name ?? _id) });
        else found.hidden++;
      }
    }
    found.agents.sort((one, other) => one.name.localeCompare(other.name));
    return found;
  }

  /** Other programs write agents too, so no index of ours could be trusted. All are read, a batch at a time. */
  async *#usersOf({ ids, isUsedBy }: Usage): AsyncGenerator<AgentDocument[]> {
    const { store, dialect } = this.parts;
    const agents = store.collection<AgentDocument>(AGENTS_COLLECTION);
    const quotedIds = ids.map((id) => JSON.stringify(id));
    for (let after: string | undefined = ""; after !== undefined; await giveWay()) {
      const batch: AgentDocument[] = await agents.find({
        where: { _id: { $gt: after } },
        sort: { _id: 1 },
        limit: BATCH_SIZE,
        without: ["system_prompt"],
      });
      yield batch.filter((document) => {
        const text = JSON.stringify(document);
        return quotedIds.some((id) => text.includes(id)) && isUsedBy(readDraft(dialect, document).draft, document);
      });
      after = batch[BATCH_SIZE - 1]?._id;
    }
  }
}
