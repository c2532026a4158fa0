// The dialogs of a conversation's header. They are fetched together, when the first is opened.
import { TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import { api, cache } from "../../api.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { useDraft } from "../../ui/use-draft.ts";
import type { Subject } from "../conversation-page.tsx";
import { FilesDialog } from "./files.tsx";
import { ShareDialog } from "./share.tsx";

export interface DialogProps {
  subject: Subject;
  onClose(): void;
}

function RenameDialog({ subject: { id, listed }, onClose }: DialogProps): ReactNode {
  const title = useDraft(`title ${id}`, listed?.title ?? "");
  return (
    <FormDialog
      title="Rename"
      action="Save"
      changes={["conversations"]}
      draft={title}
      submit={() => api.conversations.update(id, { title: title.value })}
      onClose={onClose}
    >
      <TextInput
        label="Title"
        required
        data-autofocus
        maxLength={200}
        value={title.value}
        onChange={({ target }) => title.set(target.value)}
      />
    </FormDialog>
  );
}

function DeleteDialog({ subject: { id }, onClose }: DialogProps): ReactNode {
  const navigate = useNavigate();
  async function remove(): Promise<void> {
    await api.conversations.delete(id);
    await navigate("/");
    // Otherwise Back would show it until it had been read again.
    cache.removeQueries({ queryKey: ["conversations", "one", id] });
  }
  return (
    <FormDialog
      title="Delete this conversation?"
      action="Delete"
      danger
      changes={["conversations", "approvals"]}
      submit={remove}
      onClose={onClose}
    >
      Its messages and files go with it. This cannot be undone.
    </FormDialog>
  );
}

const DIALOGS = { files: FilesDialog, rename: RenameDialog, share: ShareDialog, delete: DeleteDialog };
export type DialogName = keyof typeof DIALOGS;

export default function ChatDialog({ name, ...props }: DialogProps & { name: DialogName }): ReactNode {
  const Named = DIALOGS[name];
  return <Named {...props} />;
}
