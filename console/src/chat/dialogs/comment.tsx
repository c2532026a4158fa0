import { Checkbox, Textarea } from "@mantine/core";
import type { ReactNode } from "react";
import { api, type Rating } from "../../api.ts";
import { binder } from "../../ui/bind.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { useDraft } from "../../ui/use-draft.ts";

export default function CommentDialog({ rating, onClose }: { rating: Rating; onClose(): void }): ReactNode {
  const { run_id, value, comment = "", shared } = rating;
  const draft = useDraft(`rating ${run_id}`, { comment, shared });
  const submit = () => api.ratings.rate(run_id, { value, ...draft.value });
  return (
    <FormDialog
      title="Tell the agent's owners more"
      action="Send feedback"
      changes={["ratings"]}
      draft={draft}
      submit={submit}
      onClose={onClose}
    >
      <Textarea
        label="Comment"
        autosize
        minRows={3}
        maxLength={2000}
        data-autofocus
        {...binder(draft.value, draft.change)("comment")}
      />
      <Checkbox
        label="Share this conversation, up to this answer"
        description="They can then read it, with its tools' results, and keep a copy as a test."
        checked={draft.value.shared}
        onChange={({ target }) => draft.change({ shared: target.checked })}
      />
    </FormDialog>
  );
}
