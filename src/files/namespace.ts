/** Names a set of files. Clients name theirs with three strings, so they cannot reach one of any other length. */
export type FileNamespace = readonly string[];
export type PublicNamespace = readonly [string, string, string];

/** Where an agent keeps a conversation's files, unless it names another place. */
export function conversationNamespace(agentId: string, conversationId: string): PublicNamespace {
  return [agentId, conversationId, "filesystem"];
}

/** Files that are part of a conversation's history: only its agent sees them, and they go when it goes. */
export function historyNamespace(conversationKey: string): FileNamespace {
  return [conversationKey];
}
