import { Checkbox, NativeSelect, Stack } from "@mantine/core";
import type { ReactNode } from "react";
import type { Selection } from "../draft.ts";
import { useEditor } from "../use-editor.ts";
import { pinnedLosses } from "../use-report.ts";

type Policy = Selection["conversation_policy"];

export const POLICIES: Record<Policy, { label: string; promise: string }> = {
  pin: {
    label: "Stay on their harness",
    promise: "Existing conversations stay pinned to their harness, and new ones use this one.",
  },
  new_conversation: {
    label: "Take no more messages",
    promise: "Existing conversations take no more messages, and new ones use this harness.",
  },
  certified_transfer: {
    label: "Move, with their transcript",
    promise: "Existing conversations move to this harness with their transcript, and new ones use it too.",
  },
};

export function ConversationPolicy(): ReactNode {
  const {
    draft: { harness },
    validation,
    move,
    confirmed,
    confirm,
    change,
  } = useEditor();
  const policy = harness.conversation_policy;
  const canTransfer =
    policy === "certified_transfer" || validation.latest?.conversation_impact.certified_transfer_paths.length;
  const offered = Object.entries(POLICIES).filter(([value]) => value !== "certified_transfer" || canTransfer);

  return (
    <Stack className="panel" p="sm" gap="sm">
      <NativeSelect
        label="Existing conversations"
        maw={320}
        data={offered.map(([value, { label }]) => ({ value, label }))}
        value={policy}
        onChange={({ target }) => change({ harness: { ...harness, conversation_policy: target.value as Policy } })}
      />
      <div data-field="harness.conversation_policy">
        <Checkbox
          label={`I understand: ${POLICIES[policy].promise}`}
          description={pinnedLosses(validation.latest)?.message}
          checked={confirmed.move === move}
          onChange={({ target }) => confirm({ move: target.checked ? move : undefined })}
        />
      </div>
    </Stack>
  );
}
