// A turn's model calls, tool calls and decisions, in order, across all its runs.
import "./steps.css";
import { Text } from "@mantine/core";
import { Globe, Sparkles, UserCheck, Wrench } from "lucide-react";
import type { ReactNode } from "react";
import type { Decision, RunView, TurnTimeline } from "../api.ts";
import { CallDetails } from "../chat/call-details.tsx";
import { CallOutcome } from "../chat/call-outcome.tsx";
import { Facts } from "../ui/facts.tsx";
import { Fold } from "../ui/fold.tsx";
import { cost, duration, inWords, tokens } from "../ui/format.ts";
import { Time } from "../ui/time.tsx";
import { isLive } from "./run.ts";

type Step = TurnTimeline["steps"][number];

/** From the turn's start. */
const millisecondsTo = (time: string, [first]: RunView[]): number =>
  Date.parse(time) - Date.parse(first?.created_at ?? time);

/** The time up to a moment, less the pauses between runs. An hour's wait for an approval would leave no bar to see. */
function workedUntil(moment: number, runs: RunView[]): number {
  return runs.reduce((worked, { created_at }, at) => {
    const pausedAt = millisecondsTo(runs[at - 1]?.updated_at ?? created_at, runs);
    return worked - Math.max(Math.min(millisecondsTo(created_at, runs), moment) - pausedAt, 0);
  }, moment);
}

/** What is shown in the place of a duration, for a step that has none. */
function lackOfDuration(step: Step, latest: RunView | undefined): string | undefined {
  const outcome = step.kind === "tool" ? step.outcome : undefined;
  if (outcome && outcome !== "unknown") return "not run";
  if (step.duration_ms !== null) return undefined;
  if (outcome || !latest) return "cut off";
  return isLive(latest) ? "running" : latest.waiting ? "waits" : "cut off";
}

function Name({ step }: { step: Step }): ReactNode {
  if (step.kind === "request") {
    return (
      <span className="step-name" style={{ paddingLeft: `${step.namespace.length}rem` }}>
        <Globe role="img" aria-label="Request" />
        <strong>{`${step.method} ${step.url}`}</strong>
        <Text span inherit c="dimmed">
          {step.status ?? step.error}
        </Text>
      </span>
    );
  }
  return (
    <span className="step-name" style={{ paddingLeft: `${step.namespace.length}rem` }}>
      {step.kind === "model" ? (
        <>
          <Sparkles role="img" aria-label="Model call" />
          <strong>{step.model.id}</strong>
          <Text span inherit c="dimmed">
            {tokens(step.usage)}
          </Text>
        </>
      ) : (
        <>
          <Wrench role="img" aria-label="Tool call" />
          <strong>{step.name}</strong>
          <CallOutcome call={step} />
        </>
      )}
    </span>
  );
}

function Step({ step, timeline }: { step: Step; timeline: TurnTimeline }): ReactNode {
  const { runs, duration_ms: whole } = timeline;
  const { kind, start_ms, duration_ms } = step;
  const lack = lackOfDuration(step, runs.at(-1));
  const percent = (moment: number): number => (100 * workedUntil(moment, runs)) / (workedUntil(whole, runs) || 1);
  const [from, to] = [percent(start_ms), percent(duration_ms === null ? whole : start_ms + duration_ms)];
  const summary = (
    <>
      <Name step={step} />
      <span className="step-track">
        {(!lack || lack === "running") && (
          <span data-kind={kind} style={{ marginLeft: `${from}%`, width: `${to - from}%` }} />
        )}
      </span>
      <span className="step-time">{lack ?? duration(duration_ms ?? 0)}</span>
    </>
  );
  const ofModel = kind === "model" && {
    Provider: step.model.provider,
    Cost: cost(step.usage),
    "Cached tokens": step.usage.cached_input_tokens?.toLocaleString("en"),
  };
  return (
    <Fold summary={summary}>
      <Facts facts={{ "Began after": duration(start_ms), ...ofModel }} />
      {kind === "tool" && <CallDetails call={step} />}
    </Fold>
  );
}

function Decided({ decision: { decision, edited, tool_name, by, at, reason } }: { decision: Decision }): ReactNode {
  const approved = tool_name === "request_user_input" ? "Filled in" : edited ? "Approved with edits" : "Approved";
  return (
    <div className="step-decision">
      <UserCheck role="img" aria-label="Decision" />
      <span>
        {tool_name}: <strong>{decision === "approved" ? approved : inWords(decision)}</strong>
        {by && at && (
          <>
            {` by ${by.email ?? by.subject}, `}
            <Time at={at} />
          </>
        )}
        {reason && <q className="plain-text">{reason}</q>}
      </span>
    </div>
  );
}

export function Steps({ timeline }: { timeline: TurnTimeline }): ReactNode {
  const { runs, steps, decisions } = timeline;
  const rows = [
    ...[...decisions.entries()].map(([place, decision]) => ({
      moment: decision.at ? millisecondsTo(decision.at, runs) : 0,
      row: (
        <li key={`decision ${place}`}>
          <Decided decision={decision} />
        </li>
      ),
    })),
    ...[...steps.entries()].map(([place, step]) => ({
      moment: step.start_ms,
      row: (
        <li key={place}>
          <Step step={step} timeline={timeline} />
        </li>
      ),
    })),
  ];
  return (
    <ol className="panel rows steps" aria-label="Timeline">
      {rows.sort((one, other) => one.moment - other.moment).map(({ row }) => row)}
    </ol>
  );
}
