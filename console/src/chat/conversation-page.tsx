import "./chat.css";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useParams, useSearchParams } from "react-router";
import { type AgentLabel, api, type ConversationView, hasStatus } from "../api.ts";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { readAgentLabel } from "./agent-label.ts";
import { Conversation } from "./conversation.tsx";

export interface Subject {
  id: string;
  /** A conversation that was begun through the API has no title or sharing of its own. */
  listed?: ConversationView;
  agentId: string;
  /** Null once the agent is deleted. */
  agent: AgentLabel | null;
}

async function readSubject(id: string, agentId: string | null): Promise<Subject> {
  try {
    const listed = await api.conversations.get(id);
    if (!agentId || agentId === listed.agent_id)
      return { id, listed, agentId: listed.agent_id ?? "", agent: listed.agent };
  } catch (error) {
    if (!agentId || !hasStatus(error, 404)) throw error;
  }
  return { id, agentId, agent: await readAgentLabel(agentId) };
}

export function ConversationPage(): ReactNode {
  const { id = "" } = useParams();
  const agentId = useSearchParams()[0].get("agent");
  const query = useQuery({ queryKey: ["conversations", "one", id, agentId], queryFn: () => readSubject(id, agentId) });
  if (query.data) return <Conversation key={`${id} ${query.data.agentId}`} subject={query.data} />;
  return (
    <Page title="Conversation">
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}
