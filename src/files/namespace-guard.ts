// Who may reach a namespace. Anyone can make a conversation or an agent that names one, so the order here matters.
import { isDeepStrictEqual as isSame } from "node:util";
import type { Access, ConversationClaim } from "../access/access.ts";
import { RESOURCES } from "../access/resources.ts";
import { EngineError } from "../common/errors.ts";
import type { Caller } from "../domain/caller.ts";
import { type Origin, postdates } from "../domain/incarnation.ts";
import { conversationKey } from "../journal/entry.ts";
import type { Journal } from "../journal/journal.ts";
import type { Collection, Store, StoredDocument } from "../store/store.ts";
import type { Files } from "./files.ts";
import { conversationNamespace, type PublicNamespace } from "./namespace.ts";
import { CLAIMS_COLLECTION, type Claim, claimId } from "./namespace-claims.ts";

/**
 * `create` may add a file, and so takes a namespace that is nobody's yet. `delete` is of one file, and
 * `clear` of them all.
 */
export type FileAction = "read" | "create" | "delete" | "clear";

const AS_CONVERSATION = { read: "read", create: "write", delete: "delete", clear: "delete" } as const;

interface WorkflowRun {
  _id: string;
  workflow_config_id: string;
  owner_subject?: { id: string } | null;
  shared_with?: string | null;
}

interface StoringAgent extends Origin {
  _id: string;
  owner_id: string;
  owner_subject?: string;
  backend: { config: { fs_namespace: unknown } };
}

export interface GuardParts {
  store: Store;
  access: Access;
  journal: Journal;
  files: Files;
}

export class NamespaceGuard {
  readonly #claims: Collection<Claim>;
  readonly #workflowRuns: Collection<WorkflowRun>;
  readonly #agents: Collection<StoringAgent>;
  readonly #conversations: Collection<StoredDocument>;

  constructor(private readonly parts: GuardParts) {
    const { store } = parts;
    this.#claims = store.collection(CLAIMS_COLLECTION);
    this.#workflowRuns = store.collection("workflow_runs");
    this.#agents = store.collection(RESOURCES.agent.collection);
    this.#conversations = store.collection(RESOURCES.conversation.collection);
  }

  /** Refuses with 403. */
  async require(caller: Caller, namespace: PublicNamespace, action: FileAction): Promise<void> {
    const { access } = this.parts;
    if (await this.#allows(caller, namespace, action)) return;
    if (!(await access.isAdmin(caller))) throw new EngineError(403, "Access denied", { code: "files_denied" });
    const owner = (await this.#conversation(namespace))?.owner ?? (await this.#claims.get(claimId(namespace)))?.subject;
    await access.audit.recordAccess(caller, {
      action: `files.${AS_CONVERSATION[action]}`,
      target: JSON.stringify(namespace),
      owner,
    });
  }

  /** Whether a conversation's namespace was a workflow run's or another user's before the conversation began. */
  async isTakenFromConversation(namespace: PublicNamespace): Promise<boolean> {
    const [run, claim] = await Promise.all([this.#workflowRun(namespace), this.#claims.get(claimId(namespace))]);
    return run !== undefined || (claim !== undefined && claim.subject !== (await this.#conversation(namespace))?.owner);
  }

  async #allows(caller: Caller, namespace: PublicNamespace, action: FileAction): Promise<boolean> {
    const { access, files } = this.parts;
    const _id = claimId(namespace);
    const [run, claim] = await Promise.all([this.#workflowRun(namespace), this.#claims.get(_id)]);
    if (run) return run.owner_subject?.id === caller.subject || (action === "read" && run.shared_with === "workspace");

    const conversation = await this.#conversation(namespace);
    if (conversation) {
      const asking = access.requireConversation(caller, conversation, AS_CONVERSATION[action]);
      // A conversation that someone begins under a name which is taken has no say over the files.
      const owner = await (claim ? asking.catch(() => undefined) : asking);
      if (!claim || owner === claim.subject) return true;
    }

    const naming = await this.#agentsStoring(namespace);
    // Files that no claim covers are not for an agent that was created after they were written.
    const leftAt = claim || naming.length === 0 ? undefined : await files.leftAt(namespace);
    const storing = naming.filter((agent) => !postdates(agent, leftAt));
    const isOwners = (...names: (string | undefined)[]): boolean =>
      names.some((name) => name && claim?.owners.includes(name));
    const keepers = storing.filter((agent) => !claim || isOwners(agent.owner_subject, agent.owner_id));
    // All of an agent's users share these files, so only its editors may delete them all.
    const right = action === "clear" ? "write" : "use";
    const usesAgent = (await access.allows(caller, right, "agent", keepers)).includes(true);
    if (claim)
      return keepers.length > 0
        ? usesAgent
        : claim.subject === caller.subject || isOwners(caller.subject, caller.email);

    // Files that have outlived their conversation or workflow run are not for the next comer.
    const isAllowed = storing.length > 0 ? usesAgent : (await files.list(namespace, 1)).length === 0;
    if (action !== "create") return isAllowed;
    if (isAllowed) {
      const owners = usesAgent
        ? storing.map((agent) => agent.owner_subject ?? agent.owner_id)
        : [caller.subject, caller.email ?? []].flat();
      await this.#claims.insert({ _id, subject: caller.subject, owners });
    }
    // Another write may have come first.
    return (await this.#claims.count({ _id })) > 0 && this.#allows(caller, namespace, action);
  }

  /** A run that another writer stored with no owner does not count, and its files go to their first writer. */
  async #workflowRun([workflow_config_id, _id]: PublicNamespace): Promise<WorkflowRun | undefined> {
    const where = { _id, workflow_config_id, owner_subject: { $exists: true } };
    return (await this.#workflowRuns.find({ where, fields: ["owner_subject", "shared_with"] }))[0];
  }

  async #conversation(namespace: PublicNamespace): Promise<ConversationClaim | undefined> {
    const [agentId, conversationId] = namespace;
    if (!isSame(namespace, conversationNamespace(agentId, conversationId))) return undefined;
    const { binding } = await this.parts.journal.load(conversationKey(agentId, conversationId));
    const exists =
      binding ??
      ((await this.#conversations.count({ _id: conversationId })) && (await this.#agents.count({ _id: agentId })));
    return exists ? { conversationId, owner: binding?.owner } : undefined;
  }

  async #agentsStoring(namespace: PublicNamespace): Promise<StoringAgent[]> {
    const where = { "backend.config.fs_namespace": { $hasAny: [namespace[1]] } };
    const found = await this.#agents.find({ where, without: ["system_prompt"] });
    return found.filter((agent) => isSame(agent.backend.config.fs_namespace, namespace));
  }
}
