import { Badge, Button, Checkbox, Group, NativeSelect, Text, TextInput } from "@mantine/core";
import { KeyRound, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, type ServiceAccount } from "../api.ts";
import { binder } from "../ui/bind.ts";
import { DeleteButton } from "../ui/delete-button.tsx";
import { FormDialog } from "../ui/form-dialog.tsx";
import { count, dotted, relativeTime } from "../ui/format.ts";
import { Listing, SearchBox, useList } from "../ui/listing.tsx";
import { useOwnTeams } from "../ui/lookups.ts";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { useDraft, useOpenDialog } from "../ui/use-draft.ts";
import { MadeKey, NewKeyDialog } from "./new-key.tsx";

const CHANGES = ["keys"];
const EMPTY = {
  icon: KeyRound,
  title: "No service accounts",
  description: "Make one for a system that calls an agent's webhook, so that it does not need a person's key.",
};

function NewAccountDialog({ onClose }: { onClose(): void }): ReactNode {
  const teams = useOwnTeams();
  const draft = useDraft("new service account", { name: "", team: "", member: false });
  const { name, member } = draft.value;
  const team = draft.value.team || (teams[0]?.slug ?? "");
  return (
    <FormDialog
      title="New service account"
      action="Create"
      changes={CHANGES}
      draft={draft}
      disabled={!team}
      submit={() => api.serviceAccounts.create({ team, name: name.trim(), member })}
      onClose={onClose}
    >
      {(error) => {
        const bind = binder({ ...draft.value, team }, draft.change, error);
        return (
          <>
            <TextInput label="Name" placeholder="alertmanager" required data-autofocus {...bind("name")} />
            <NativeSelect
              label="Team"
              description={
                team ? "Its members manage the account." : "An account belongs to a team, and you are in none."
              }
              data={teams.map(({ slug, name }) => ({ value: slug, label: name }))}
              {...bind("team")}
            />
            <Checkbox
              label="Make it a member of the team"
              description="It could then do all that members may, such as editing the team's agents. A webhook does not need this."
              checked={member}
              onChange={({ target }) => draft.change({ member: target.checked })}
            />
          </>
        );
      }}
    </FormDialog>
  );
}

function AccountRow({ account, onNewKey }: { account: ServiceAccount; onNewKey(): void }): ReactNode {
  const { subject, handle, member, keys, created_at } = account;
  return (
    <Row
      title={handle}
      badges={member && <Badge>Member of its team</Badge>}
      description={dotted(count(keys.length, "key"), `created ${relativeTime(created_at)}`)}
      actions={
        <>
          <Button size="xs" variant="default" aria-label={`New key for ${handle}`} onClick={onNewKey}>
            New key
          </Button>
          <DeleteButton
            name={handle}
            consequence="Its keys stop working, and the webhooks that name it no longer let it in."
            changes={CHANGES}
            remove={() => api.serviceAccounts.delete(subject)}
          />
        </>
      }
    >
      {keys.map(({ id, name, ending, expires_at }) => (
        <Group key={id} justify="space-between" wrap="nowrap" pl="md">
          <Text size="sm">{dotted(name, `ends in ${ending}`, `expires ${relativeTime(expires_at)}`)}</Text>
          <DeleteButton
            name={name}
            verb="Revoke"
            consequence="Whatever uses this key stops working."
            changes={CHANGES}
            remove={() => api.serviceAccounts.revokeKey(subject, id)}
          />
        </Group>
      ))}
    </Row>
  );
}

export function ServiceAccountsPage(): ReactNode {
  const list = useList(["keys", "service accounts"], api.serviceAccounts.list);
  const [isAdding, setAdding] = useOpenDialog<true>("service account");
  const [keyed, setKeyed] = useOpenDialog<Pick<ServiceAccount, "subject" | "handle">>("service account's key");
  const [secret, setSecret] = useState<string>();
  return (
    <Page
      title="Service accounts"
      description="An account and its keys belong to a team, and keep working when a person leaves."
      actions={
        <Button leftSection={<Plus />} onClick={() => setAdding(true)}>
          New service account
        </Button>
      }
    >
      {secret && <MadeKey secret={secret} onClose={() => setSecret(undefined)} />}
      <SearchBox list={list} label="Search service accounts" />
      <Listing list={list} empty={EMPTY}>
        {(account) => <AccountRow key={account.subject} account={account} onNewKey={() => setKeyed(account)} />}
      </Listing>
      {isAdding && <NewAccountDialog onClose={() => setAdding(undefined)} />}
      {keyed && (
        <NewKeyDialog
          title={`New API key for ${keyed.handle}`}
          lifetimes={[30, 90, 365, 3650]}
          create={(body) => api.serviceAccounts.createKey(keyed.subject, body)}
          onMade={setSecret}
          onClose={() => setKeyed(undefined)}
        />
      )}
    </Page>
  );
}
