import { Button } from "@mantine/core";
import type { ReactNode } from "react";
import { hasCode } from "../../api.ts";
import { ConflictDialog } from "./conflict-dialog.tsx";
import { useEditor } from "./use-editor.ts";

/** While it is disabled it still takes the focus and a click, which lead to the reason. */
export function SaveButton({ onRefused }: { onRefused(): void }): ReactNode {
  const { draft, stored, blockers, validation, saving, checkNow } = useEditor();
  const report = blockers.length === 0 ? validation.report : undefined;

  function save(): void {
    checkNow();
    if (!report) onRefused();
    else if (!saving.isPending) saving.mutate({ sent: draft, report }, { onError: onRefused });
  }

  return (
    <>
      <Button
        flex={1}
        aria-disabled={!report}
        data-disabled={!report || undefined}
        aria-describedby="save-status"
        loading={saving.isPending}
        onClick={save}
      >
        Save
      </Button>
      {stored && hasCode(saving.error, "REVISION_CONFLICT") && (
        <ConflictDialog id={stored._id} onClose={saving.reset} />
      )}
    </>
  );
}
