import { Button, Checkbox, Text } from "@mantine/core";
import { Users } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, type UserView } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { FormDialog } from "../ui/form-dialog.tsx";
import { dotted } from "../ui/format.ts";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";

const ROLES = { admin: "Admin", user: "User", issuer: "From the identity provider" };

const labelOf = ({ email, subject }: UserView): string => email ?? subject;

function RemoveDialog({ user, onClose }: { user: UserView; onClose(): void }): ReactNode {
  const [erase, setErase] = useState(false);
  return (
    <FormDialog
      title={`Remove ${labelOf(user)}?`}
      action={erase ? "Remove and erase" : "Remove"}
      danger
      changes={["users"]}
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

export function UsersPage(): ReactNode {
  const me = useMe();
  const list = useList("users", (query) => api.users.list(query));
  const [leaving, setLeaving] = useState<UserView>();
  const empty = { icon: Users, title: "No users yet", description: "Add one with `harness-engine users add`." };
  return (
    <Page title="Users" description="Those who were added on the host, or have signed in.">
      <Listing list={list} empty={empty}>
        {(user) => (
          <Row
            key={user.subject}
            title={labelOf(user)}
            description={dotted(user.name, ROLES[user.role], user.teams.join(", "))}
            actions={
              user.subject !== me.subject && (
                <Button variant="default" aria-label={`Remove ${labelOf(user)}`} onClick={() => setLeaving(user)}>
                  Remove
                </Button>
              )
            }
          />
        )}
      </Listing>
      {leaving && <RemoveDialog user={leaving} onClose={() => setLeaving(undefined)} />}
    </Page>
  );
}
