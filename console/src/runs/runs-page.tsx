import { shownStatus } from "@engine/domain/run-words.ts";
import { Button, NativeSelect, Select, Text } from "@mantine/core";
import { Activity, User, X } from "lucide-react";
import type { ReactNode } from "react";
import { api, type RunSummary } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { cost, dotted, duration, inWords, tokens } from "../ui/format.ts";
import { type List, Listing, useList } from "../ui/listing.tsx";
import { useCatalog, useHarnessName, useUsableAgents } from "../ui/lookups.ts";
import { Page } from "../ui/page.tsx";
import { runPath } from "../ui/paths.ts";
import { Row } from "../ui/row.tsx";
import { Status } from "../ui/status.tsx";
import { Time } from "../ui/time.tsx";
import { isLive, millisecondsOf, ownerOf } from "./run.ts";
import { StopButton } from "./stop-button.tsx";

const STATUSES = ["running", "paused", "completed", "failed", "cancelled"];

function Filters({ list: { filters, set, query } }: { list: List<RunSummary> }): ReactNode {
  const { is_admin } = useMe();
  const harnesses = useCatalog().data?.harnesses ?? [];
  const agents = useUsableAgents(25);
  const names = new Map(agents.query.data?.agents.map(({ id, name }) => [id, name]));
  const { agent_id: chosen = null } = filters;
  if (chosen && !names.has(chosen)) {
    names.set(chosen, query.data?.items.find(({ agent_id }) => agent_id === chosen)?.agent_name ?? chosen);
  }
  const select = (name: string, label: string, data: { value: string; label: string }[]): ReactNode => (
    <NativeSelect
      label={label}
      value={filters[name] ?? ""}
      data={[{ value: "", label: "Any" }, ...data]}
      onChange={({ target }) => set(name, target.value)}
    />
  );
  const narrowing = (name: string, label: string): ReactNode =>
    filters[name] && (
      <Button variant="light" rightSection={<X role="img" aria-label="Show all" />} onClick={() => set(name, null)}>
        {label}
      </Button>
    );
  return (
    <div className="inputs">
      {is_admin && (
        <NativeSelect
          label="Whose"
          value={filters.all ?? ""}
          data={[
            { value: "", label: "Mine" },
            { value: "true", label: "Everyone's" },
          ]}
          onChange={({ target }) => set("all", target.value)}
        />
      )}
      {select(
        "status",
        "Status",
        STATUSES.map((value) => ({ value, label: inWords(value) })),
      )}
      {select(
        "harness_id",
        "Harness",
        harnesses.map(({ id, display_name }) => ({ value: id, label: display_name })),
      )}
      <Select
        label="Agent"
        placeholder="Any"
        searchable
        clearable
        nothingFoundMessage="No agent matches"
        value={chosen}
        data={[...names].map(([value, label]) => ({ value, label }))}
        onSearchChange={(text) => agents.setText(text === names.get(chosen ?? "") ? "" : text)}
        onChange={(id) => set("agent_id", id)}
      />
      {narrowing("conversation_id", "One conversation")}
      {filters.all && narrowing("owner_subject", "One user")}
    </div>
  );
}

export function RunsPage(): ReactNode {
  const list = useList("runs", (query) => api.runs.list(query), 5000);
  const harnessName = useHarnessName();
  const empty = {
    icon: Activity,
    title: "No runs yet",
    description: "Each message that you send to an agent starts one.",
  };
  const description = list.filters.all
    ? "Everyone's runs. The audit log records each one that you open or stop."
    : "Your runs, from the console and through the API.";
  return (
    <Page title="Runs" description={description}>
      <Filters list={list} />
      <Listing list={list} empty={empty}>
        {(run) => (
          <Row
            key={run.run_id}
            title={run.conversation_title ?? run.conversation_id}
            to={runPath(run.run_id)}
            badges={
              <>
                <Status is={shownStatus(run)} />
                {list.filters.all && (
                  <Button
                    size="compact-xs"
                    variant="default"
                    maw={220}
                    leftSection={<User />}
                    aria-label={`Show only the runs of ${ownerOf(run)}`}
                    onClick={() => list.set("owner_subject", run.owner_subject)}
                  >
                    {ownerOf(run)}
                  </Button>
                )}
              </>
            }
            description={dotted(
              run.agent_name ?? run.agent_id,
              harnessName(run.harness_id),
              !isLive(run) && duration(millisecondsOf(run)),
              tokens(run.usage),
              cost(run.usage),
              run.error_code,
            )}
            actions={
              <>
                <StopButton run={run} name={run.conversation_title ?? run.conversation_id} />
                <Text size="sm" c="dimmed">
                  <Time at={run.created_at} />
                </Text>
              </>
            }
          />
        )}
      </Listing>
    </Page>
  );
}
