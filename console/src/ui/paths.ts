const segment = encodeURIComponent;

export const agentPath = (id: string): string => `/agents/${segment(id)}`;
export const runPath = (id: string): string => `/runs/${segment(id)}`;
export const newChatPath = (agentId: string): string => `/?agent=${segment(agentId)}`;

/** With its agent, a conversation that was begun through the API opens too, though it is in no list. */
export const chatPath = (id: string, agentId?: string): string =>
  `/chat/${segment(id)}${agentId ? `?agent=${segment(agentId)}` : ""}`;
export const casesPath = (agentId: string): string => `${agentPath(agentId)}/cases`;
export const releasesPath = (agentId: string): string => `${agentPath(agentId)}/releases`;
export const evaluationPath = (id: string): string => `/evaluations/${segment(id)}`;
export const triggerPath = ({ agent_id, id }: { agent_id: string; id: string }): string =>
  `/triggers/${segment(agent_id)}/${segment(id)}`;
