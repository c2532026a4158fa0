import { Button, Loader } from "@mantine/core";
import { type ReactNode, useEffect, useState } from "react";
import { hasCode, type Issue, type Report } from "../../api.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { ConflictDialog } from "./conflict-dialog.tsx";
import { changedFields } from "./draft.ts";
import { useEditor } from "./use-editor.ts";

const SHARING = ["visibility", "owner_team_slug", "shared_with_teams", "skills", "subagents"];

/** While it looks disabled it still takes a click, which saves if the blocker was just typed away, or leads to it. */
export function SaveButton({ onRefused }: { onRefused(): void }): ReactNode {
  const { base, draft, stored, blockers, validation, saving, checkNow } = useEditor();
  const [unshared, setUnshared] = useState<Issue[]>([]);
  const isBlocked = validation.error !== null || blockers.length > 0;
  const isConflict = hasCode(saving.error, "REVISION_CONFLICT");

  useEffect(() => {
    if (saving.error && !isConflict) onRefused();
  }, [saving.error]);

  function save({ isToldOfUnshared = false }): void {
    function mayProceed({ warnings }: Report, found: Issue[]): boolean {
      if (found.length > 0) {
        onRefused();
        return false;
      }
      const isSharingNow = !stored || changedFields(base, draft).some((name) => SHARING.includes(name));
      const untold = isSharingNow && !isToldOfUnshared ? warnings.filter(({ code }) => code === "not_shared") : [];
      setUnshared(untold);
      return untold.length === 0;
    }
    checkNow();
    if (validation.error) onRefused();
    else saving.mutate({ sent: draft, mayProceed });
  }

  return (
    <>
      <Button
        flex={1}
        aria-disabled={isBlocked}
        data-disabled={isBlocked || undefined}
        aria-describedby="save-status"
        leftSection={saving.isPending && <Loader size={14} color="currentColor" />}
        onClick={() => save({})}
      >
        Save
      </Button>
      {stored && isConflict && <ConflictDialog id={stored._id} onClose={saving.reset} />}
      {unshared.length > 0 && (
        <FormDialog
          title="Not all of this agent is shared"
          action="Save anyway"
          submit={() => save({ isToldOfUnshared: true })}
          onClose={() => setUnshared([])}
        >
          An agent does not lend its skills and subagents. Share each of them too.
          <ul className="bullets">
            {unshared.map(({ field_path, message }) => (
              <li key={field_path}>{message}</li>
            ))}
          </ul>
        </FormDialog>
      )}
    </>
  );
}
