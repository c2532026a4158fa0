import { ActionIcon, Alert, Badge, Button } from "@mantine/core";
import { Link2, Plus, Trash2, Users } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, type Invitation, type UserView } from "../api.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { useMe } from "../shell/session.tsx";
import { EditButton } from "../ui/edit-button.tsx";
import { dotted } from "../ui/format.ts";
import { Listing, SearchBox, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { useOpenDialog } from "../ui/use-draft.ts";
import { labelOf, PeopleTabs } from "./people.tsx";
import { LinkDialog, RemoveDialog, UserDialog } from "./user-dialogs.tsx";

const BADGES = { admin: <Badge color="indigo">Admin</Badge>, user: null, issuer: <Badge>Single sign-on</Badge> };

function bringIntoView(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}

export function UsersPage(): ReactNode {
  const me = useMe();
  const list = useList("users", (query) => api.users.list(query));
  const [editing, setEditing] = useOpenDialog<{ user?: UserView }>("user");
  const [linking, setLinking] = useState<UserView>();
  const [leaving, setLeaving] = useState<UserView>();
  const [invitation, setInvitation] = useState<Invitation>();
  const add = me.is_admin && !me.read_only && (
    <Button leftSection={<Plus />} onClick={() => setEditing({})}>
      New user
    </Button>
  );

  const actionsOn = (user: UserView): ReactNode => (
    <>
      {user.role !== "issuer" && !me.read_only && (
        <>
          <ActionIcon
            aria-label={`Sign-in link for ${labelOf(user)}`}
            title="Sign-in link"
            onClick={() => setLinking(user)}
          >
            <Link2 />
          </ActionIcon>
          <EditButton name={labelOf(user)} onClick={() => setEditing({ user })} />
        </>
      )}
      {user.subject !== me.subject && (
        <ActionIcon aria-label={`Remove ${labelOf(user)}`} title="Remove" onClick={() => setLeaving(user)}>
          <Trash2 />
        </ActionIcon>
      )}
    </>
  );

  return (
    <Page
      title="Users and teams"
      description="Those who were added here, or have signed in. With single sign-on, the identity provider sets a user's role and teams."
      actions={add}
    >
      <PeopleTabs />
      {invitation && (
        <Alert
          color="teal"
          title={`Send this link to ${labelOf(invitation.user)}. It works once, within a day.`}
          withCloseButton
          closeButtonLabel="Hide the link"
          onClose={() => setInvitation(undefined)}
          key={invitation.link}
          ref={bringIntoView}
        >
          <CodeBlock label="Sign-in link" code={invitation.link} />
        </Alert>
      )}
      <SearchBox list={list} label="Search users" />
      <Listing list={list} empty={{ icon: Users, title: "No users yet" }}>
        {(user) => (
          <Row
            key={user.subject}
            title={labelOf(user)}
            badges={BADGES[user.role]}
            description={dotted(user.name, user.teams.join(", ") || "In no team")}
            actions={actionsOn(user)}
          />
        )}
      </Listing>
      {editing && <UserDialog user={editing.user} onInvited={setInvitation} onClose={() => setEditing(undefined)} />}
      {linking && <LinkDialog user={linking} onInvited={setInvitation} onClose={() => setLinking(undefined)} />}
      {leaving && <RemoveDialog user={leaving} onClose={() => setLeaving(undefined)} />}
    </Page>
  );
}
