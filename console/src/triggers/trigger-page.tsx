import { Button, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { History } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useParams } from "react-router";
import { api, type TriggerEvent, type TriggerView } from "../api.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { Facts } from "../ui/facts.tsx";
import { dotted } from "../ui/format.ts";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { agentPath, chatPath, runPath } from "../ui/paths.ts";
import { Row } from "../ui/row.tsx";
import { Loaded } from "../ui/states.tsx";
import { Warnings } from "../ui/warnings.tsx";
import { localTime, Outcome, REFRESH_MILLISECONDS, sourceOf } from "./parts.tsx";
import { RunNow } from "./run-now.tsx";

const EMPTY = { icon: History, title: "No events yet", description: "Each tick and each delivery is listed here." };
const SOURCES = { schedule: "Tick", webhook: "Delivery", manual: "Run now" };

function EventRow({ event, agentId }: { event: TriggerEvent; agentId: string }): ReactNode {
  const { source, sender, tick_at, created_at, note, run_id, conversation_id } = event;
  return (
    <Row
      title={localTime(tick_at ?? created_at)}
      to={run_id && conversation_id ? chatPath(conversation_id, agentId) : undefined}
      badges={<Outcome event={event} />}
      description={dotted(sender ? `${SOURCES[source]}, by ${sender}` : SOURCES[source], note)}
      actions={
        run_id && (
          <Button component={Link} to={runPath(run_id)} size="xs" variant="default">
            Steps
          </Button>
        )
      }
    />
  );
}

function Details({ trigger }: { trigger: TriggerView }): ReactNode {
  const { id, agent_id, agent_name, path, next_times, faults, webhook, when } = trigger;
  const read = ({ page }: { page: number }) => api.triggers.history(agent_id, id, { page });
  const history = useList(["triggers", agent_id, id], read, REFRESH_MILLISECONDS);
  const [next, then, afterThat] = next_times.map(localTime);
  const facts = {
    Next: next,
    Then: then,
    "After that": afterThat,
    "Who may call":
      webhook?.verify === "bearer" && ["Those who may edit the agent", ...(webhook.callers ?? [])].join(", "),
    When: when && <code>{when}</code>,
  };
  return (
    <Page
      title={`${agent_name}: ${id}`}
      description={sourceOf(trigger)}
      actions={
        <>
          <Button component={Link} to={`${agentPath(agent_id)}?step=advanced`} variant="default">
            Edit agent
          </Button>
          <RunNow trigger={trigger} />
        </>
      }
    >
      {faults.length > 0 && <Warnings warnings={faults} />}
      {path && <CodeBlock label="Address" code={location.origin + path} />}
      <Facts facts={facts} />
      <Title order={2}>History</Title>
      <Listing list={history} empty={EMPTY}>
        {(event) => <EventRow key={event.id} event={event} agentId={agent_id} />}
      </Listing>
    </Page>
  );
}

export function TriggerPage(): ReactNode {
  const { id: agentId = "", trigger = "" } = useParams();
  const query = useQuery({
    queryKey: ["triggers", agentId, trigger],
    queryFn: () => api.triggers.get(agentId, trigger),
    refetchInterval: REFRESH_MILLISECONDS,
  });
  return <Loaded query={query}>{(found) => <Details trigger={found} />}</Loaded>;
}
