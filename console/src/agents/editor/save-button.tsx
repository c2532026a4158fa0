import { Button } from "@mantine/core";
import { type ReactNode, useEffect } from "react";
import { useLocation, useNavigate, useParams } from "react-router";
import { hasCode } from "../../api.ts";
import { agentPath } from "../../ui/paths.ts";
import { ConflictDialog } from "./conflict-dialog.tsx";
import { useEditor } from "./use-editor.ts";

/** While it is disabled it still takes the focus and a click, which lead to the reason. */
export function SaveButton({ onRefused }: { onRefused(): void }): ReactNode {
  const { draft, stored, isDirty, blockers, validation, saving, checkNow } = useEditor();
  const report = blockers.length === 0 ? validation.report : undefined;

  const navigate = useNavigate();
  const { search } = useLocation();
  const createdId = useParams().id || isDirty ? undefined : stored?._id;
  useEffect(() => {
    if (createdId) void navigate(agentPath(createdId) + search, { replace: true });
  }, [createdId, navigate, search]);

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
