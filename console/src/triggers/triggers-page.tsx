import { Badge, Button } from "@mantine/core";
import { Zap } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { api, type TriggerView } from "../api.ts";
import { dotted, relativeTime } from "../ui/format.ts";
import { Listing, SearchBox, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { triggerPath } from "../ui/paths.ts";
import { Row } from "../ui/row.tsx";
import { localTime, Outcome, REFRESH_MILLISECONDS, sourceOf } from "./parts.tsx";
import { RunNow } from "./run-now.tsx";

const EMPTY = {
  icon: Zap,
  title: "No triggers",
  description: "Give an agent a schedule or a webhook, in its editor under Advanced.",
};

function TriggerRow({ trigger }: { trigger: TriggerView }): ReactNode {
  const { id, agent_name, enabled, next_times, faults, last_event } = trigger;
  return (
    <Row
      title={`${agent_name}: ${id}`}
      to={triggerPath(trigger)}
      badges={
        <>
          {enabled === false ? <Badge>Off</Badge> : faults.length > 0 && <Badge color="red">Needs attention</Badge>}
          {last_event && <Outcome event={last_event} />}
        </>
      }
      description={dotted(
        sourceOf(trigger),
        next_times[0] && `next on ${localTime(next_times[0])}`,
        last_event ? `last event ${relativeTime(last_event.created_at)}` : "no events yet",
      )}
      actions={<RunNow trigger={trigger} size="xs" />}
    />
  );
}

export function TriggersPage(): ReactNode {
  const list = useList("triggers", api.triggers.list, REFRESH_MILLISECONDS);
  return (
    <Page
      title="Triggers"
      description="The schedules and webhooks of the agents that you may edit."
      actions={
        <Button component={Link} to="/service-accounts" variant="default">
          Service accounts
        </Button>
      }
    >
      <SearchBox list={list} label="Search triggers" />
      <Listing list={list} empty={EMPTY}>
        {(trigger) => <TriggerRow key={triggerPath(trigger)} trigger={trigger} />}
      </Listing>
    </Page>
  );
}
