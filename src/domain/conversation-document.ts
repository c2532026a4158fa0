// What lists a conversation: its title, owner and sharing. Other writers of a shared database may edit it.
import type { Caller } from "./caller.ts";
import type { JsonObject } from "./messages.ts";

export interface ConversationDocument {
  _id: string;
  title?: string;
  /** The subject of whoever wrote the title, if a fork has taken it from another's conversation. */
  harness_title_author?: string;
  client_type?: string;
  agent_id?: string;
  participants?: { type: string; id: string }[];
  owner_id?: string;
  owner_subject?: string;
  metadata?: JsonObject & { client_type?: string };
  /** Emails and team slugs. Those who may write are also among those that it is shared with. */
  sharing?: {
    shared_with?: string[];
    shared_with_teams?: string[];
    writers?: string[];
    writer_teams?: string[];
    [other: string]: unknown;
  };
  tags?: string[];
  is_archived?: boolean;
  is_pinned?: boolean;
  /** A digest of the key that it was created under, and of whose key that is. */
  harness_request_key?: string;
  /** The agent and harness of the last run that the console's API began, so that a list need not read each journal. */
  harness_last_run?: { agent_id: string; harness_id: string };
  /** Rises when the sharing changes. */
  version?: number;
  created_at?: Date;
  updated_at?: Date;
  /** Another writer has moved it to the trash. */
  deleted_at?: Date;
}

export function newConversation(id: string, agentId: string, { email, subject }: Caller): ConversationDocument {
  const now = new Date();
  const owner = email ?? subject;
  return {
    _id: id,
    agent_id: agentId,
    participants: [
      { type: "user", id: owner },
      { type: "agent", id: agentId },
    ],
    owner_id: owner,
    owner_subject: subject,
    created_at: now,
    updated_at: now,
    sharing: { is_public: false, shared_with: [], shared_with_teams: [], share_link_enabled: false },
    tags: [],
    is_archived: false,
    is_pinned: false,
  };
}

/** The conversation's present agent comes first. */
export function agentsNamedBy({ agent_id, participants }: ConversationDocument): string[] {
  const listed = (participants ?? []).filter(({ type }) => type === "agent").map(({ id }) => id);
  return [...new Set(agent_id ? [agent_id, ...listed] : listed)];
}

export function isShared({ sharing }: ConversationDocument): boolean {
  const lists = [sharing?.shared_with, sharing?.shared_with_teams, sharing?.writers, sharing?.writer_teams];
  return lists.some((list) => list?.length);
}
