import "./chat.css";
import { Button, Radio, Stack, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Bot } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { Link, useNavigate, useSearchParams } from "react-router";
import { api, type ConversationView, type PickerAgent, refresh } from "../api.ts";
import { AgentAvatar } from "../ui/agent-avatar.tsx";
import { useUsableAgents } from "../ui/lookups.ts";
import { useTitle } from "../ui/page.tsx";
import { chatPath } from "../ui/paths.ts";
import { SearchInput } from "../ui/search-input.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { readAgentLabel } from "./agent-label.ts";
import { Composer } from "./composer/composer.tsx";
import type { Message } from "./composer/use-sending.ts";

const SHOWN = 8;
const LAST_AGENT = "harness-engine-last-agent";

function AgentChoice({ agent }: { agent: PickerAgent }): ReactNode {
  return (
    <div className="panel choice agent-choice">
      <AgentAvatar agent={agent} />
      <div>
        <Radio value={agent.id} label={agent.name} size="sm" labelPosition="left" fw={600} />
        <Text size="xs" c="dimmed">
          {agent.harness_name}
        </Text>
        <Text size="xs" lineClamp={2}>
          {agent.description}
        </Text>
      </div>
    </div>
  );
}

export function NewChatPage(): ReactNode {
  const navigate = useNavigate();
  const linked = useSearchParams()[0].get("agent");
  const search = useUsableAgents(SHOWN);
  const [picked, setPicked] = useState<PickerAgent>();
  const wanted = linked ?? localStorage.getItem(LAST_AGENT);
  const preferred = useQuery({
    queryKey: ["agents", "label", wanted],
    queryFn: () => (wanted ? readAgentLabel(wanted) : null),
  });
  const listed = search.query.data?.agents ?? [];
  // A message that was meant for one agent never goes to another by default.
  const agent = picked ?? preferred.data ?? (linked || preferred.isPending ? undefined : listed[0]);
  const choices = agent && !listed.some(({ id }) => id === agent.id) ? [agent, ...listed] : listed;
  useTitle(agent ? `${agent.name}: New chat` : "New chat");

  // If the message is refused, the next try uses the conversation that was made for it.
  const made = useRef<ConversationView>(undefined);
  async function send(agent_id: string, message: Message, signal: AbortSignal): Promise<void> {
    if (made.current?.agent_id !== agent_id) {
      // The engine cuts it short, once it has applied the agent's PII rules.
      const words = message.message.trim() || message.files.map(({ name }) => name).join(", ");
      const title = words.slice(0, 2000).replace(/\s+/g, " ");
      // A message that is sent again after a reload must come to the same conversation, or it would run twice.
      const idempotency_key = `${message.client_request_id} ${agent_id}`;
      const begun = await api.conversations.create({ agent_id, title, client_type: "webui", idempotency_key });
      made.current = begun.conversation;
    }
    await api.runs.start({ agent_id, conversation_id: made.current._id, ...message }, signal);
    localStorage.setItem(LAST_AGENT, agent_id);
    void refresh("conversations");
    await navigate(chatPath(made.current._id));
  }

  return (
    <Stack className="page" maw="50rem" my="auto">
      <Title order={1}>Start a chat</Title>
      <Loaded query={search.query}>
        {({ total }) =>
          total === 0 && !search.text && !agent ? (
            <Empty
              icon={Bot}
              title="There is no agent for you yet"
              description="Create one, or ask its owner to share one."
            >
              <Button component={Link} to="/new-agent">
                New agent
              </Button>
            </Empty>
          ) : (
            <>
              {(total > SHOWN || search.text) && <SearchInput label="Search agents" search={search} />}
              <Radio.Group
                label="Agent"
                value={agent?.id ?? null}
                onChange={(id) => setPicked(choices.find((choice) => choice.id === id))}
              >
                <div className="choices">
                  {choices.map((choice) => (
                    <AgentChoice key={choice.id} agent={choice} />
                  ))}
                </div>
              </Radio.Group>
              {total === 0 && search.text && (
                <Text size="sm" c="dimmed">
                  No agent matches.
                </Text>
              )}
              <Composer
                draftKey="new"
                agentName={agent?.name ?? ""}
                hint={agent ? undefined : "Choose an agent first"}
                disabled={!agent}
                send={(message, signal) => send(agent?.id ?? "", message, signal)}
              />
            </>
          )
        }
      </Loaded>
    </Stack>
  );
}
