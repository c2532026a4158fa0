import { Alert } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api } from "../../api.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { Loaded } from "../../ui/states.tsx";
import { changedFields, draftOf } from "./draft.ts";
import { DraftDiff } from "./draft-diff.tsx";
import { fieldLabel } from "./labels.ts";
import { useEditor } from "./use-editor.ts";

/** Someone else saved first. Their changes and the user's can both be kept, field by field. */
export function ConflictDialog({ id, onClose }: { id: string; onClose(): void }): ReactNode {
  const { base, draft, rebase } = useEditor();
  const latest = useQuery({
    queryKey: ["conflict", id],
    queryFn: () => api.agents.get(id),
    gcTime: 0,
    staleTime: Infinity,
  });
  const mine = changedFields(base, draft);
  return (
    <FormDialog
      title="Someone else changed this agent"
      size="xl"
      action="Merge into my draft"
      submit={() => latest.data && rebase(latest.data)}
      onClose={onClose}
    >
      Nothing was saved, and your draft is still here. This is what changed since you opened it.
      <Loaded query={latest} compact>
        {(agent) => {
          const theirs = draftOf(agent);
          const both = changedFields(base, theirs).filter((name) => mine.includes(name));
          return (
            <>
              <DraftDiff before={base} after={theirs} />
              {both.length > 0 && (
                <Alert color="yellow" p="sm">
                  You both changed: {both.map(fieldLabel).join(", ")}. There, a merge keeps yours.
                </Alert>
              )}
            </>
          );
        }}
      </Loaded>
    </FormDialog>
  );
}
