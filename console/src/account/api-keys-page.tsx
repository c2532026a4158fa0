import { Button } from "@mantine/core";
import { KeyRound, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type ApiKey, api, type NewApiKey } from "../api.ts";
import { DeleteButton } from "../ui/delete-button.tsx";
import { dotted, relativeTime } from "../ui/format.ts";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { useOpenDialog } from "../ui/use-draft.ts";
import { MadeKey, NewKeyDialog } from "./new-key.tsx";

const PATH = "/api/auth/api-keys";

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
      {secret && <MadeKey secret={secret} onClose={() => setSecret(undefined)} />}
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
      {isAdding && (
        <NewKeyDialog
          title="New API key"
          lifetimes={[7, 30, 90, 365]}
          create={(body) => api.request<NewApiKey>("POST", PATH, { body })}
          onMade={setSecret}
          onClose={() => setAdding(undefined)}
        />
      )}
    </Page>
  );
}
