import { Alert, Button, NativeSelect, TextInput } from "@mantine/core";
import { KeyRound, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type ApiKey, api, type NewApiKey } from "../api.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { binder } from "../ui/bind.ts";
import { DeleteButton } from "../ui/delete-button.tsx";
import { FormDialog } from "../ui/form-dialog.tsx";
import { dotted, relativeTime } from "../ui/format.ts";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { useDraft, useOpenDialog } from "../ui/use-draft.ts";

const PATH = "/api/auth/api-keys";
const LIFETIMES = ["7", "30", "90", "365"].map((value) => ({ value, label: `${value} days` }));

function NewKeyDialog({ onMade, onClose }: { onMade(secret: string): void; onClose(): void }): ReactNode {
  const draft = useDraft("new API key", { name: "", days: "90" });
  async function create(): Promise<void> {
    const body = { name: draft.value.name, expires_in_days: Number(draft.value.days) };
    onMade((await api.request<NewApiKey>("POST", PATH, { body })).key);
  }
  return (
    <FormDialog title="New API key" action="Create" changes={["keys"]} draft={draft} submit={create} onClose={onClose}>
      {(error) => {
        const bind = binder(draft.value, draft.change, error);
        return (
          <>
            <TextInput
              label="Name"
              placeholder="What will use it"
              required
              data-autofocus
              maxLength={100}
              {...bind("name")}
            />
            <NativeSelect label="Expires after" data={LIFETIMES} {...bind("days")} />
          </>
        );
      }}
    </FormDialog>
  );
}

export function ApiKeysPage(): ReactNode {
  const list = useList("keys", async () => ({ items: await api.request<ApiKey[]>("GET", PATH), has_more: false }));
  const [isAdding, setAdding] = useOpenDialog<true>("API key");
  const [secret, setSecret] = useState<string>();
  const add = (
    <Button leftSection={<Plus />} onClick={() => setAdding(true)}>
      New API key
    </Button>
  );
  const empty = {
    icon: KeyRound,
    title: "No API keys",
    description: "Create one to call the engine from a script or a terminal.",
  };
  return (
    <Page title="My API keys" description="A key acts as you. Send it as a bearer token." actions={add}>
      {secret && (
        <Alert
          color="teal"
          title="Copy your key now. It will not be shown again."
          withCloseButton
          closeButtonLabel="Hide the key"
          onClose={() => setSecret(undefined)}
        >
          <CodeBlock label="API key" code={secret} />
        </Alert>
      )}
      <Listing list={list} empty={empty}>
        {({ id, name, ending, created_at, expires_at }) => (
          <Row
            key={id}
            title={name}
            description={dotted(
              `Ends in ${ending}`,
              `created ${relativeTime(created_at)}`,
              `expires ${relativeTime(expires_at)}`,
            )}
            actions={
              <DeleteButton
                name={name}
                verb="Revoke"
                consequence="Whatever uses this key stops working."
                changes={["keys"]}
                remove={() => api.request("DELETE", `${PATH}/${encodeURIComponent(id)}`)}
              />
            }
          />
        )}
      </Listing>
      {isAdding && <NewKeyDialog onMade={setSecret} onClose={() => setAdding(undefined)} />}
    </Page>
  );
}
