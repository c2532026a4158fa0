// The rules for agents' own service accounts, which are the same whichever authorizer decides the rest.
import type { Agent } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import { accountOf, agentOfAccount } from "../../domain/service-accounts.ts";
import { AGENTS_COLLECTION, type AgentReader, agentIfAny } from "../../store/agent-reader.ts";
import type { Store, StoredDocument } from "../../store/store.ts";
import type { Accounts } from "../accounts/accounts.ts";
import type { Action, ResourceType } from "../resources.ts";
import type { Authorizer } from "./authorizer.ts";

type Owned = StoredDocument & { owner_subject?: string };

/** Gives an account what its agent's authors have lent it, and gives what an account owns to its agent's editors. */
export class AgentAccounts implements Authorizer {
  readonly followsDocuments: boolean;

  constructor(
    private readonly inner: Authorizer,
    private readonly parts: { store: Store; agents: AgentReader; accounts: Pick<Accounts, "user"> },
  ) {
    this.followsDocuments = inner.followsDocuments;
  }

  readonly isAdmin = async (caller: Caller): Promise<boolean> => caller.via !== "trigger" && this.inner.isAdmin(caller);

  async allows(caller: Caller, action: Action, type: ResourceType, documents: readonly Owned[]): Promise<boolean[]> {
    if (caller.via === "trigger") return this.#lent(caller, action, type, documents);
    const answers = await this.inner.allows(caller, action, type, documents);
    if (type !== "conversation") return answers;
    const held = await this.held(
      caller,
      documents.flatMap(({ owner_subject }, at) => (answers[at] ? [] : (owner_subject ?? []))),
    );
    return documents.map(({ owner_subject = "" }, at) => answers[at] || held.includes(owner_subject));
  }

  /** Those of `subjects` that are the accounts of agents which the caller may edit. */
  async held(caller: Caller, subjects: readonly string[]): Promise<string[]> {
    const ids = [...new Set(subjects.flatMap((subject) => agentOfAccount(subject)?.agentId ?? []))];
    if (ids.length === 0 || caller.via === "trigger") return [];
    const where = { _id: { $in: ids } };
    const agents = await this.parts.store.collection(AGENTS_COLLECTION).find({ where, without: ["system_prompt"] });
    const mayEdit = await this.inner.allows(caller, "write", "agent", agents);
    const wanted = new Set(subjects);
    return agents.map(accountOf).filter((subject, at) => mayEdit[at] && wanted.has(subject));
  }

  /** It may use its own agent. Of what that agent names, it may use what the agent's owner or owner team still may. */
  async #lent(caller: Caller, action: Action, type: ResourceType, documents: readonly Owned[]): Promise<boolean[]> {
    const agent = await agentIfAny(this.parts.agents, agentOfAccount(caller.subject)?.agentId ?? "");
    const isLendable = (action === "use" || action === "read") && type !== "conversation";
    if (!agent || accountOf(agent) !== caller.subject || !isLendable) return documents.map(() => false);
    const isOwn = ({ _id }: Owned): boolean => type === "agent" && _id === agent._id;
    if (documents.every(isOwn)) return documents.map(() => true);
    const delegates = type === "agent" ? await this.#delegatesOf(agent) : undefined;
    const answers = await this.inner.allows(await this.#ownersOf(agent), action, type, documents);
    return documents.map((one, at) => isOwn(one) || (answers[at] === true && (delegates?.has(one._id) ?? true)));
  }

  async #ownersOf({ owner_subject, owner_id, owner_team_slug, visibility }: Agent): Promise<Caller> {
    const user = owner_subject ? await this.parts.accounts.user(owner_subject) : undefined;
    const team = visibility !== "private" && owner_team_slug ? [owner_team_slug] : [];
    return {
      subject: owner_subject ?? owner_id,
      kind: "user",
      viaGateway: false,
      // Like a key's, these groups are those of the last sign-in, and make no admin.
      via: "api_key",
      localAdmin: user?.admin,
      email: owner_subject ? user?.email : owner_id.toLowerCase(),
      groups: [...team, ...(user?.groups ?? [])],
      profile: {},
    };
  }

  /** The ids of its subagents, and of theirs. */
  async #delegatesOf(agent: Agent): Promise<Set<string>> {
    const ids = new Set([agent._id]);
    for (const id of ids) {
      for (const { agent_id } of (await agentIfAny(this.parts.agents, id))?.subagents ?? []) ids.add(agent_id);
    }
    return ids;
  }
}
