import { Alert, Button, Group } from "@mantine/core";
import type { ReactNode } from "react";
import type { Draft } from "./use-draft.ts";

export type KeptDraft = Pick<Draft<unknown>, "isRestored" | "discard">;

/** Says that a form shows an earlier draft and not what is saved, and offers to drop it. */
export function DraftNotice({ draft }: { draft: KeptDraft }): ReactNode {
  if (!draft.isRestored) return null;
  return (
    <Alert role="status" p="xs" flex="none">
      <Group justify="space-between" gap="xs">
        What you typed earlier is back. It is not saved yet.
        <Button size="compact-sm" variant="default" onClick={draft.discard}>
          Discard draft
        </Button>
      </Group>
    </Alert>
  );
}
