import { randomId } from "@engine/client/random-id.ts";
import { withSubagents } from "@engine/domain/event-fold.ts";
import { Alert, Checkbox, Text, Textarea } from "@mantine/core";
import type { ReactNode } from "react";
import type { StartRun, TurnView } from "../../api.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { andList } from "../../ui/format.ts";
import { useDraft } from "../../ui/use-draft.ts";
import type { Typed } from "../composer/use-sending.ts";

/** What the user has asked for, as it stood when they asked. */
export interface Branching {
  kind: "edit" | "regenerate";
  turnId: string;
  versions: number;
  text: string;
  /** The names of the message's files. */
  files: string[];
  /** The names of the calls that had run, from that turn on. */
  ran: string[];
}

export function callsThatRan(turns: readonly TurnView[]): string[] {
  return withSubagents(turns.flatMap(({ parts }) => parts)).flatMap((part) => {
    // A subagent's calls are listed, and not the call that ran it.
    const mayHaveRun = part.kind === "tool" && part.result && !part.parts && (part.outcome ?? "unknown") === "unknown";
    return mayHaveRun ? [part.name] : [];
  });
}

type Edit = Pick<StartRun, "message" | "files" | "client_request_id">;

interface Props {
  draftName: string;
  branching: Branching;
  /** Whether the agent waits for an answer. Undefined on an older branch, where that is not known. */
  waits: boolean | undefined;
  edit(edit: Edit): Promise<void>;
  regenerate(): Promise<void>;
  onClose(): void;
}

export function BranchDialog({ draftName, branching, waits, edit, regenerate, onClose }: Props): ReactNode {
  const { kind, text, files, ran } = branching;
  const draft = useDraft<Typed & { dropsFiles?: boolean }>(draftName, { text });
  const { dropsFiles } = draft.value;
  const isEmpty = !draft.value.text.trim() && (dropsFiles || files.length === 0);
  function send(): Promise<void> {
    const { text, requestId = randomId() } = draft.value;
    draft.change({ requestId });
    return edit({ message: text, files: dropsFiles ? [] : undefined, client_request_id: requestId });
  }
  const form =
    kind === "edit"
      ? { title: "Edit the message", action: "Send", draft, disabled: isEmpty, submit: send }
      : { title: "Regenerate the answer", action: "Regenerate", submit: regenerate };
  return (
    <FormDialog {...form} size="lg" onClose={onClose}>
      {kind === "edit" && (
        <Textarea
          label="Your message"
          data-autofocus
          autosize
          minRows={3}
          maxRows={14}
          dir="auto"
          value={draft.value.text}
          onChange={({ target }) => draft.change({ text: target.value, requestId: undefined })}
        />
      )}
      {kind === "edit" && files.length > 0 && (
        <Checkbox
          label={`Attach ${andList(files)} again`}
          checked={!dropsFiles}
          onChange={({ target }) => draft.change({ dropsFiles: !target.checked, requestId: undefined })}
        />
      )}
      <Text inherit>
        The chat goes on from this message on a new branch. The present one is kept.
        {waits && " What the agent is waiting for is abandoned."}
        {waits === undefined && " If the agent is waiting for you on the latest branch, that is abandoned."}
      </Text>
      {ran.length > 0 && (
        <Alert color="yellow" p="xs" role="note">
          Already run, and not undone: {[...new Set(ran)].join(", ")}. The agent is told so, but may choose to call a
          tool again.
        </Alert>
      )}
    </FormDialog>
  );
}
