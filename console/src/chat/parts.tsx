// What an agent said, thought and did in a turn. A subagent's work is the same, inside the call that ran it.
import { stringifyJson } from "@engine/common/exact-json.ts";
import { Alert, Loader, Text } from "@mantine/core";
import { Bot, Lightbulb, Package, RotateCw, TriangleAlert, Wrench } from "lucide-react";
import { Fragment, lazy, memo, type ReactNode, Suspense } from "react";
import type { Part, ToolPart, TurnView } from "../api.ts";
import { Markdown } from "../markdown/markdown.tsx";
import { Fold } from "../ui/fold.tsx";
import { duration } from "../ui/format.ts";
import { Status } from "../ui/status.tsx";
import { CallDetails } from "./call-details.tsx";
import { CallOutcome } from "./call-outcome.tsx";
import { planOf, Todos, todosOf } from "./todos.tsx";
import { UserMessage } from "./user-message.tsx";

const CodingCall = lazy(() => import("./coding/coding-call.tsx"));

type TurnStatus = TurnView["status"];

function Unended({ status }: { status: TurnStatus }): ReactNode {
  if (status === "running") return <Loader size={14} role="img" aria-label="Running" />;
  return <Status is={status === "paused" ? "waiting" : "unfinished"} />;
}

function Retry({ retry, isCurrent }: { retry: Extract<Part, { kind: "retry" }>; isCurrent: boolean }): ReactNode {
  const { text, attempt, max_attempts, wait_ms } = retry;
  if (!isCurrent) return <div className="footnote">{text}</div>;
  return (
    <Alert color="yellow" icon={<RotateCw />} p="xs" role="status">
      {text} Trying again after {duration(wait_ms)}: attempt {attempt} of {max_attempts}.
    </Alert>
  );
}

function Steering({ part, status }: { part: Extract<Part, { kind: "steering" }>; status: TurnStatus }): ReactNode {
  const unread = ["running", "paused"].includes(status)
    ? "Waits for the agent's next step"
    : "The answer ended before the agent read this";
  return <UserMessage message={part} note={part.read ? "Read by the agent as it worked" : unread} />;
}

const Call = memo(({ call, status }: { call: ToolPart; status: TurnStatus }) => {
  const { name, args, result, parts } = call;
  const subagent = name === "task" && typeof args.subagent_type === "string" ? args.subagent_type : undefined;
  const gist = [args.thought, args.description, ...Object.values(args)].find((value) => typeof value === "string");
  const summary = (
    <>
      {subagent ? <Bot /> : <Wrench />}
      <Text span inherit truncate fw={600}>
        {subagent ? `Subagent ${subagent}` : name}
      </Text>
      <Text span inherit truncate c="dimmed" flex={1}>
        {(gist ?? stringifyJson(args).slice(1, -1)).slice(0, 200)}
      </Text>
      <CallOutcome call={call}>
        <Unended status={status} />
      </CallOutcome>
    </>
  );
  const plain = (
    <div className="panel">
      <Fold summary={summary} open={(parts !== undefined && !result) || call.outcome === "unknown"}>
        <CallDetails call={call}>
          {parts && (
            <div className="subagent">
              <Parts parts={parts} status={result ? "completed" : status} />
            </div>
          )}
        </CallDetails>
      </Fold>
    </div>
  );
  if (parts || !call.details?.some(({ kind }) => kind !== "plan")) return plain;
  return (
    <Suspense fallback={plain}>
      <CodingCall call={call}>
        <Unended status={status} />
      </CodingCall>
    </Suspense>
  );
});

export function Parts({ parts, status }: { parts: Part[]; status: TurnStatus }): ReactNode {
  const latestTodos = parts.findLast(todosOf);
  const latestPlan = parts.findLast(planOf);
  // A message that the agent has yet to read stays last, after what is being written.
  const latest = parts.findLastIndex((part) => part.kind !== "steering" || part.read);
  return [...parts.entries()].map(([place, part]) => {
    const streaming = status === "running" && place === latest;
    if (part.kind === "tool") {
      const todos = todosOf(part);
      if (todos) return part === latestTodos && <Todos key={place} todos={todos} />;
      const plan = part === latestPlan && planOf(part);
      return (
        <Fragment key={place}>
          <Call call={part} status={status} />
          {plan && <Todos title="Plan" todos={plan} />}
        </Fragment>
      );
    }
    if (part.kind === "steering") return <Steering key={part.id} part={part} status={status} />;
    if (part.kind === "retry") return <Retry key={place} retry={part} isCurrent={streaming} />;
    if (part.kind === "text") return <Markdown key={place} text={part.text} streaming={streaming} />;
    if (part.kind === "warning") {
      return (
        <Alert key={place} color="yellow" icon={<TriangleAlert />} p="xs" role="note">
          {part.text}
        </Alert>
      );
    }
    return (
      <div key={place} className="reasoning">
        <Fold
          open={streaming}
          summary={
            <>
              {part.kind === "setup" ? <Package /> : <Lightbulb />}
              {part.kind === "setup" ? "Setup" : "Reasoning"}
            </>
          }
        >
          <div className="plain-text">{part.text}</div>
        </Fold>
      </div>
    );
  });
}
