// The buttons that one turn has for its branches.
import { randomId } from "@engine/client/random-id.ts";
import { ActionIcon, Text } from "@mantine/core";
import { ChevronLeft, ChevronRight, GitFork, History, Pencil, RefreshCw } from "lucide-react";
import { type ReactNode, use, useState } from "react";
import type { AlreadyRan, TurnView } from "../../api.ts";
import { Fold } from "../../ui/fold.tsx";
import { Problem } from "../../ui/states.tsx";
import { useAction } from "../../ui/use-action.ts";
import { BranchControls } from "./branches.tsx";

interface IconProps {
  label: string;
  disabled?: boolean;
  loading?: boolean;
  onClick(): void;
  children: ReactNode;
}

function Icon({ label, ...props }: IconProps): ReactNode {
  return <ActionIcon size="sm" aria-label={label} title={label} {...props} />;
}

function Versions({ id, versions, show }: { id: string; versions: string[]; show(turnId?: string): void }): ReactNode {
  const at = versions.indexOf(id);
  return (
    <>
      <Icon label="Previous version" disabled={at === 0} onClick={() => show(versions[at - 1])}>
        <ChevronLeft />
      </Icon>
      <span>
        {at + 1} of {versions.length}
      </span>
      <Icon label="Next version" disabled={at === versions.length - 1} onClick={() => show(versions[at + 1])}>
        <ChevronRight />
      </Icon>
    </>
  );
}

function RanElsewhere({ ran: { calls, total } }: { ran: AlreadyRan }): ReactNode {
  const summary = (
    <>
      <History />
      {total === 1 ? "1 call" : `${total} calls`} had already run on another branch
    </>
  );
  return (
    <div className="reasoning">
      <Fold summary={summary}>
        {calls.map((call) => (
          <Text key={call.id} inherit className="plain-text">
            <b>{call.name}</b> {call.arguments}: {call.outcome === "unknown" ? "its outcome is unknown" : call.outcome}
          </Text>
        ))}
        {total > calls.length && <Text inherit>And {total - calls.length} earlier ones.</Text>}
      </Fold>
    </div>
  );
}

/** Under the user's message. */
export function MessageControls({ turn }: { turn: TurnView }): ReactNode {
  const controls = use(BranchControls);
  if (!controls) return null;
  const { actions, mayBranch } = controls;
  return (
    <>
      <div className="footnote message-controls">
        {turn.versions && <Versions id={turn.id} versions={turn.versions} show={(id) => actions.current.show(id)} />}
        {mayBranch && (
          <Icon label="Edit the message" onClick={() => actions.current.edit(turn)}>
            <Pencil />
          </Icon>
        )}
      </div>
      {turn.already_ran && <RanElsewhere ran={turn.already_ran} />}
    </>
  );
}

/** Under the answer of a turn that has ended. */
export function AnswerControls({ turn }: { turn: TurnView }): ReactNode {
  const controls = use(BranchControls);
  const [forkKey] = useState(randomId);
  const { mutate, isPending, variables, error } = useAction({
    mutationFn: async (action: "regenerate" | "fork") => controls?.actions.current[action](turn, forkKey),
  });
  return (
    <>
      {controls?.mayBranch && (
        <Icon
          label="Regenerate the answer"
          loading={isPending && variables === "regenerate"}
          onClick={() => mutate("regenerate")}
        >
          <RefreshCw />
        </Icon>
      )}
      {controls?.mayFork && (
        <Icon label="Fork into a new chat" loading={isPending && variables === "fork"} onClick={() => mutate("fork")}>
          <GitFork />
        </Icon>
      )}
      {error && (
        <div className="footnote-problem">
          <Problem error={error} />
        </div>
      )}
    </>
  );
}
