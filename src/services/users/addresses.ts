// Some rights go by email. When a user is removed they are taken off the address, which may pass to someone else.

import { ownerByEmail } from "../../access/conversations.ts";
import { type Approvers, approversSchema } from "../../domain/approvers.ts";
import type { ConversationDocument } from "../../domain/conversation-document.ts";
import type { Fact } from "../../domain/facts.ts";
import type { NamespaceClaims } from "../../files/namespace-claims.ts";
import { liveRunOf } from "../../journal/conversation.ts";
import { headOf, type Journal } from "../../journal/journal.ts";
import { type Holding, type Holdings, RESOURCE_TYPES } from "./holdings.ts";
import type { RunStopper } from "./run-stopper.ts";

const REMOVED_APPROVER = "(removed user)";

type Gated = Holding & { approvers?: Approvers; require_approval?: { approvers?: Approvers } };

export interface AddressesParts {
  holdings: Holdings;
  claims: NamespaceClaims;
  journal: Journal;
  stopper: RunStopper;
}

export class Addresses {
  constructor(private readonly parts: AddressesParts) {}

  /** What the address owned now belongs to `subject`, and what was shared with it no longer is. */
  async release(email: string, subject: string): Promise<void> {
    const { holdings, claims } = this.parts;
    for (const type of RESOURCE_TYPES) {
      for (const { _id, owner_subject } of await holdings.namingOwner(type, email)) {
        if (!owner_subject) await holdings.change(type, _id, () => ({ owner_subject: subject }));
      }
    }
    await this.#unshare(email);
    await this.#dropAsApprover(email);
    await claims.rename(email, subject);
    for await (const { key } of holdings.journalsOf(ownerByEmail(email))) await this.#rebind(key, subject);
  }

  async #unshare(email: string): Promise<void> {
    const { holdings } = this.parts;
    const listed = { $hasAny: [email] };
    const where = { $or: [{ "sharing.shared_with": listed }, { "sharing.writers": listed }] };
    const others = (emails: string[] = []): string[] => emails.filter((one) => one.toLowerCase() !== email);
    for (const { _id } of await holdings.find("conversation", where)) {
      await holdings.change("conversation", _id, ({ sharing }: ConversationDocument) => ({
        sharing: { ...sharing, shared_with: others(sharing?.shared_with), writers: others(sharing?.writers) },
      }));
    }
  }

  /** A name that fits nobody takes its place. With an empty list, the decision would fall to the conversation's users. */
  async #dropAsApprover(email: string): Promise<void> {
    const { holdings } = this.parts;
    const without = (approvers: Approvers | undefined): Approvers => ({
      ...approvers,
      users: approvers?.users?.map((name) => (name.toLowerCase() === email ? REMOVED_APPROVER : name)),
    });
    const names = (approvers: Approvers | undefined): boolean =>
      approversSchema.safeParse(approvers).data?.users?.some((name) => name.toLowerCase() === email) ?? false;
    const having = (field: string): object => ({ [`${field}.users`]: { $exists: true } });
    for (const agent of (await holdings.find("agent", having("approvers"))) as Gated[]) {
      if (!names(agent.approvers)) continue;
      await holdings.change("agent", agent._id, ({ approvers }: Gated) => ({ approvers: without(approvers) }) as Gated);
    }
    for (const server of (await holdings.find("mcp_server", having("require_approval.approvers"))) as Gated[]) {
      if (!names(server.require_approval?.approvers)) continue;
      await holdings.change(
        "mcp_server",
        server._id,
        ({ require_approval: gate }: Gated) =>
          ({ require_approval: { ...gate, approvers: without(gate?.approvers) } }) as Gated,
      );
    }
  }

  async #rebind(key: string, owner: string): Promise<void> {
    const { journal, stopper } = this.parts;
    for (;;) {
      const conversation = await journal.load(key);
      const live = liveRunOf(conversation);
      if (!conversation.binding) return;
      const facts: Fact[] = [{ kind: "bound", binding: { ...conversation.binding, owner } }];
      // An entry from outside would take the conversation from its run without ending that run.
      if (live) await stopper.stop(live.recordId);
      else if (await journal.append(headOf(conversation), { facts: JSON.stringify(facts) })) return;
    }
  }
}
