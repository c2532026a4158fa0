import { isJsonObject, parseJson } from "@engine/common/exact-json.ts";
import { Button, Group, Stack, Textarea, TextInput } from "@mantine/core";
import { Check } from "lucide-react";
import type { ReactNode } from "react";
import type { InterruptView, ResumeData } from "../api.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { asJson } from "../ui/format.ts";
import type { Draft } from "../ui/use-draft.ts";

type Call = Extract<InterruptView, { interrupt_type: "tool_approval" }>["tool_approvals"][number];
type Decision = Extract<ResumeData, { type: "tool_approval" }>["decisions"][number];

function parseArguments(text: string): { args?: Record<string, unknown>; fault?: string } {
  try {
    const args = parseJson(text);
    return isJsonObject(args) ? { args } : { fault: "Arguments are a JSON object." };
  } catch (error) {
    return { fault: (error as Error).message };
  }
}

interface CallDraft {
  /** The arguments as JSON text, once the user edits them. */
  edited?: string;
  reason?: string;
  /** Of several calls, each is decided before any is sent. */
  chosen?: Decision;
}

/** By each call's place among those that wait. */
export type DecisionsDraft = Record<number, CallDraft>;

const withReason = (decision: Decision, { reason }: CallDraft = {}): Decision => ({
  ...decision,
  reason: reason?.trim() || undefined,
});

interface CallProps {
  call: Call;
  typed: CallDraft;
  change(fields: CallDraft): void;
  decide(decision: Decision): void;
}

function CallApproval({ call, typed: { edited, reason = "", chosen }, change, decide }: CallProps): ReactNode {
  const { tool_name, tool_args, allowed_decisions } = call;
  const { args, fault } = edited === undefined ? {} : parseArguments(edited);
  const edit = (text: string | undefined): void => change({ edited: text, chosen: undefined });
  const choice = (label: string, given: Decision, disabled = false): ReactNode =>
    allowed_decisions.includes(given.decision) && (
      <Button
        size="xs"
        variant={(chosen ? chosen.decision === given.decision : given.decision !== "reject") ? "filled" : "default"}
        leftSection={chosen?.decision === given.decision && <Check role="img" aria-label="Chosen:" />}
        disabled={disabled}
        onClick={() => decide(given)}
      >
        {label}
      </Button>
    );

  return (
    <Stack gap="xs" role="group" aria-label={tool_name}>
      {edited === undefined ? (
        <CodeBlock label={tool_name} language="json" code={asJson(tool_args)} />
      ) : (
        <Textarea
          className="monospace"
          label={`Arguments of ${tool_name}`}
          autosize
          autoFocus
          maxRows={16}
          spellCheck={false}
          value={edited}
          error={fault}
          onChange={({ target }) => edit(target.value)}
        />
      )}
      <TextInput
        size="xs"
        aria-label={`Reason for the decision on ${tool_name}`}
        placeholder="Reason (optional). If you reject, the agent is told it."
        maxLength={10_000}
        value={reason}
        onChange={({ target }) => change({ reason: target.value })}
      />
      <Group gap="xs">
        {edited === undefined
          ? choice("Approve", { decision: "approve" })
          : choice("Approve with edits", { decision: "edit", edited_args: args }, !args)}
        {allowed_decisions.includes("edit") && (
          <Button
            size="xs"
            variant="default"
            onClick={() => edit(edited === undefined ? asJson(tool_args) : undefined)}
          >
            {edited === undefined ? "Edit" : "Undo edits"}
          </Button>
        )}
        {choice("Reject", { decision: "reject" })}
      </Group>
    </Stack>
  );
}

interface Props {
  calls: Call[];
  draft: Draft<DecisionsDraft>;
  answer(data: ResumeData): void;
}

export function Approvals({ calls, draft, answer }: Props): ReactNode {
  const made = calls.flatMap((_, at) => draft.value[at]?.chosen ?? []);
  const change = (at: number, fields: CallDraft): void => draft.change({ [at]: { ...draft.value[at], ...fields } });
  const send = (decisions: Decision[]): void =>
    answer({ type: "tool_approval", decisions: decisions.map((one, at) => withReason(one, draft.value[at])) });

  return (
    <>
      {calls.map((call, at) => (
        <CallApproval
          key={call.tool_call_id}
          call={call}
          typed={draft.value[at] ?? {}}
          change={(fields) => change(at, fields)}
          decide={(chosen) => (calls.length > 1 ? change(at, { chosen }) : send([chosen]))}
        />
      ))}
      {calls.length > 1 && (
        <Button disabled={made.length < calls.length} onClick={() => send(made)}>
          Send decisions ({made.length} of {calls.length})
        </Button>
      )}
    </>
  );
}
