import { Badge, Button } from "@mantine/core";
import { Lock, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { api, type SecretView } from "../api.ts";
import { CopyButton } from "../ui/copy-button.tsx";
import { DeleteButton } from "../ui/delete-button.tsx";
import { andList, dotted, relativeTime } from "../ui/format.ts";
import { Listing, SearchBox, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { useOpenDialog } from "../ui/use-draft.ts";
import { CHANGED_BY_SECRETS, referenceTo } from "./lookups.ts";
import { SecretDialog } from "./secret-dialog.tsx";

const EMPTY = {
  icon: Lock,
  title: "No secrets",
  description: "Store a key here, and an agent or an MCP server can send it without anyone seeing it.",
};

function usersOf({ used_by, used_by_hidden: hidden }: SecretView): string {
  const named = used_by.map(({ type, name }) => `the ${type === "mcp_server" ? "MCP server" : type} ${name}`);
  return andList([...named, ...(hidden > 0 ? [`${hidden} that you may not see`] : [])]);
}

function SecretRow({ secret, onReplace }: { secret: SecretView; onReplace(): void }): ReactNode {
  const { name, team, user, hosts, updated_at } = secret;
  const users = usersOf(secret);
  const label = team || user ? `${name} of ${team ?? user}` : name;
  return (
    <Row
      title={name}
      badges={<Badge>{team ? `Team ${team}` : user ? `User ${user}` : "Only me"}</Badge>}
      description={dotted(
        users ? `Used by ${users}` : "Not used",
        hosts.length > 0 ? `only for ${hosts.join(", ")}` : "for any host",
        `set ${relativeTime(updated_at)}`,
      )}
      actions={
        <>
          {!user && (
            <>
              <Button size="xs" variant="default" aria-label={`Replace ${label}`} onClick={onReplace}>
                Replace
              </Button>
              <CopyButton label={`Copy the reference to ${label}`} text={referenceTo(secret)} />
            </>
          )}
          <DeleteButton
            name={label}
            consequence={users ? `Requests that need it will no longer be sent, by ${users}.` : "Nothing uses it."}
            changes={CHANGED_BY_SECRETS}
            remove={() => api.secrets.delete(name, { team, user })}
          />
        </>
      }
    />
  );
}

export function SecretsPage(): ReactNode {
  const list = useList("secrets", api.secrets.list);
  const [editing, setEditing] = useOpenDialog<{ secret?: SecretView }>("secret");
  return (
    <Page
      title="Secrets"
      description={`Write \${secret:NAME} in a header of an MCP server, or of a host in an agent's workspace.`}
      actions={
        <Button leftSection={<Plus />} onClick={() => setEditing({})}>
          New secret
        </Button>
      }
    >
      <SearchBox list={list} label="Search secrets" />
      <Listing list={list} empty={EMPTY}>
        {(secret) => (
          <SecretRow
            key={JSON.stringify([secret.team, secret.user, secret.name])}
            secret={secret}
            onReplace={() => setEditing({ secret })}
          />
        )}
      </Listing>
      {editing && <SecretDialog secret={editing.secret} onClose={() => setEditing(undefined)} />}
    </Page>
  );
}
