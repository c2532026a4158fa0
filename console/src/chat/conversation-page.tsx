import "./chat.css";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useParams, useSearchParams } from "react-router";
import { type AgentLabel, ApiError, api, type ConversationView, hasStatus } from "../api.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { readAgentLabel } from "./agent-label.ts";
import { useMessageDraft } from "./composer/use-sending.ts";
import { Conversation } from "./conversation.tsx";
import { isGone } from "./thread.ts";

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
  const [agent, { turns }] = await Promise.all([
    readAgentLabel(agentId),
    api.conversations.history(id, { agent_id: agentId, limit: 1 }),
  ]);
  // The engine takes a message under any id. Here one would begin a conversation that is in nobody's list.
  if (turns.length === 0) throw new ApiError(404, "This conversation has been deleted, or was never stored.");
  return { id, agentId, agent };
}

/** What was typed for a conversation that cannot be opened any more. */
function UnsentText({ id }: { id: string }): ReactNode {
  const { text } = useMessageDraft(id).value;
  return text && <CodeBlock label="Your unsent message" code={text} />;
}

export function ConversationPage(): ReactNode {
  const { id = "" } = useParams();
  const agentId = useSearchParams()[0].get("agent");
  const query = useQuery({ queryKey: ["conversations", "one", id, agentId], queryFn: () => readSubject(id, agentId) });
  // The cache keeps what was last read, also of a conversation that has been deleted since.
  const subject = isGone(query.error) ? undefined : query.data;
  if (subject) return <Conversation key={`${id} ${subject.agentId}`} subject={subject} />;
  return (
    <Page title="Conversation">
      <Loaded query={{ data: undefined, error: query.error, refetch: query.refetch }}>{() => null}</Loaded>
      {query.error && <UnsentText id={id} />}
    </Page>
  );
}
