// A run is shown with the rest of its turn: the runs before and after its pauses and failures.
import { addUsage } from "@engine/domain/model.ts";
import { shownStatus } from "@engine/domain/run-words.ts";
import { Alert, Anchor, Button, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Activity } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useParams } from "react-router";
import { api, type RunSummary, refresh, type TurnTimeline } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { Facts } from "../ui/facts.tsx";
import { cost, count, duration, tokens } from "../ui/format.ts";
import { useHarnessName } from "../ui/lookups.ts";
import { Page } from "../ui/page.tsx";
import { agentPath, chatPath } from "../ui/paths.ts";
import { Empty, Loaded, Problem } from "../ui/states.tsx";
import { Status } from "../ui/status.tsx";
import { Time } from "../ui/time.tsx";
import { ContinueButton } from "./continue-button.tsx";
import { Override } from "./override.tsx";
import { ProgramLog } from "./program-log.tsx";
import { isLive, millisecondsOf, ownerOf } from "./run.ts";
import { Steps } from "./steps.tsx";
import { StopButton } from "./stop-button.tsx";

/** A program may do all of its work without a model or a tool. */
function whyNoSteps(run: RunSummary, isProgram: boolean): string {
  if (isLive(run)) return isProgram ? "The program is running." : "The first model call is under way.";
  return `${isProgram ? "The program called no model or tool" : "It ended before its first step"}, or its events have expired.`;
}

/** `run` is the turn's latest. */
function TurnDetails({ timeline, run }: { timeline: TurnTimeline; run: RunSummary }): ReactNode {
  const { runs, steps, decisions, error } = timeline;
  const harnessName = useHarnessName();
  const isMine = useMe().subject === run.owner_subject;
  const worked = runs.reduce((total, each) => total + millisecondsOf(each), 0);
  const used = runs.flatMap(({ usage }) => usage ?? []).reduce(addUsage, {});
  const facts = {
    Status: <Status is={shownStatus(run)} />,
    Agent: (
      <Anchor component={Link} to={agentPath(run.agent_id)}>
        {run.agent_name ?? run.agent_id}, version {run.agent_version}
      </Anchor>
    ),
    Harness: harnessName(run.harness_id),
    User: !isMine && ownerOf(run),
    Started: <Time at={(runs[0] ?? run).created_at} />,
    "At work": !isLive(run) && duration(worked) + (runs.length > 1 ? `, in ${count(runs.length, "run")}` : ""),
    Tokens: tokens(used),
    Cost: cost(used),
    "Cancelled by": run.cancelled_by && (run.cancelled_by.email ?? run.cancelled_by.subject),
    Trace: run.traceparent?.split("-")[1],
  };
  const isProgram = run.harness_id === "program";
  const hasSubagents = steps.some((step) => step.kind === "tool" && step.name === "task");
  return (
    <>
      <Facts facts={facts} />
      {isMine && <Override runId={run.run_id} />}
      {run.error_code && (
        <Alert color="red" title={run.error_code} role="note">
          {error?.message}
        </Alert>
      )}
      {run.error_code && isMine && (
        <ContinueButton
          key={run.run_id}
          errorCode={run.error_code}
          carryOn={() => api.runs.continue(run.run_id).then(() => refresh("runs"))}
        />
      )}
      <Title order={2}>Timeline</Title>
      {steps.length + decisions.length > 0 ? (
        <Steps timeline={timeline} />
      ) : (
        <Empty icon={Activity} title="No steps" description={whyNoSteps(run, isProgram)} />
      )}
      {(isProgram || hasSubagents) && (
        <ProgramLog runId={run.run_id} progress={run.status} isLive={isLive(run)} isExpected={isProgram} />
      )}
    </>
  );
}

/** A turn that waits may be answered at any time, and elsewhere. */
const isUnderWay = (run: RunSummary | undefined): boolean => run !== undefined && (isLive(run) || run.waiting);

export function RunPage(): ReactNode {
  const { id = "" } = useParams();
  const query = useQuery({
    queryKey: ["runs", "turn", id],
    queryFn: () => api.runs.turn(id),
    refetchInterval: ({ state: { data } }) => (isUnderWay(data?.runs.at(-1)) ? 2000 : false),
  });
  const run = query.data?.runs.at(-1);
  const actions = run && (
    <>
      <StopButton run={run} />
      <Button variant="default" component={Link} to={chatPath(run.conversation_id, run.agent_id)}>
        Open chat
      </Button>
    </>
  );
  return (
    <Page title={run?.conversation_title ?? "Run"} description={id} actions={actions}>
      <Problem error={run && query.error} title="This may be out of date" />
      <Loaded query={query}>{(timeline) => run && <TurnDetails timeline={timeline} run={run} />}</Loaded>
    </Page>
  );
}
