import { Checkbox, NativeSelect, TagsInput, Text, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { api, type Invitation, type UserChange, type UserView } from "../api.ts";
import { binder } from "../ui/bind.ts";
import { fieldError } from "../ui/faults.ts";
import { FormDialog } from "../ui/form-dialog.tsx";
import { useTeams } from "../ui/lookups.ts";
import { useDraft } from "../ui/use-draft.ts";
import { labelOf } from "./people.tsx";

const ROLES = [
  { value: "user", label: "User" },
  { value: "admin", label: "Admin" },
];

interface Props {
  onInvited(invitation: Invitation): void;
  onClose(): void;
}

/** Adds a user, or changes `user`. Only what was changed is sent, so another admin's change to the rest stays. */
export function UserDialog({ user, onInvited, onClose }: Props & { user?: UserView }): ReactNode {
  const draft = useDraft<UserChange & { email?: string }>(`user ${user?.subject}`, {});
  const value = { email: "", role: "user", teams: [], ...user, ...draft.value };
  const teams = useTeams().data?.map(({ slug }) => slug);
  async function save(): Promise<void> {
    if (user) await api.users.update(user.subject, draft.value);
    else onInvited(await api.users.add({ email: "", ...draft.value }));
  }
  return (
    <FormDialog
      title={user ? `Edit ${labelOf(user)}` : "New user"}
      action={user ? "Save" : "Add"}
      changes={["users", "teams", "me"]}
      draft={draft}
      submit={save}
      onClose={onClose}
    >
      {(error) => {
        const bind = binder<Record<string, unknown>>(value, draft.change, error);
        return (
          <>
            {!user && <TextInput label="Email" inputMode="email" required data-autofocus {...bind("email")} />}
            <TextInput label="Name" {...bind("name")} />
            <NativeSelect label="Role" data={ROLES} {...bind("role")} />
            <TagsInput
              label="Teams"
              description="Choose one, or type a new name and press Enter."
              data={teams}
              value={value.teams}
              error={fieldError(error, "teams")}
              onChange={(teams) => draft.change({ teams })}
            />
          </>
        );
      }}
    </FormDialog>
  );
}

export function LinkDialog({ user, onInvited, onClose }: Props & { user: UserView }): ReactNode {
  return (
    <FormDialog
      title={`Make a sign-in link for ${labelOf(user)}?`}
      action="Make link"
      submit={async () => onInvited(await api.users.link(user.subject))}
      onClose={onClose}
    >
      Whoever opens it is signed in as this user. The audit log records that you made it.
    </FormDialog>
  );
}

export function RemoveDialog({ user, onClose }: { user: UserView; onClose(): void }): ReactNode {
  const [erase, setErase] = useState(false);
  return (
    <FormDialog
      title={`Remove ${labelOf(user)}?`}
      action={erase ? "Remove and erase" : "Remove"}
      danger
      changes={["users", "teams"]}
      submit={() => api.users.remove(user.subject, { erase })}
      onClose={onClose}
    >
      <Text size="sm">
        Their sessions and API keys stop working, and conversations are no longer shared with them. This cannot be
        undone.
      </Text>
      <Checkbox
        label="Also erase their data"
        description="Their conversations, files and memories, their messages in others' conversations, and the agents, servers and skills that they have not shared."
        checked={erase}
        onChange={({ target }) => setErase(target.checked)}
      />
    </FormDialog>
  );
}
