import { Alert, Group, Text } from "@mantine/core";
import { Cable } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, type ConnectionView } from "../api.ts";
import { DeleteButton } from "../ui/delete-button.tsx";
import { dotted, relativeTime } from "../ui/format.ts";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { Status } from "../ui/status.tsx";
import { ConnectButton } from "./connect-button.tsx";

const EMPTY = {
  icon: Cable,
  title: "You have connected no accounts",
  description: "An agent asks when one of its MCP servers needs your account.",
};

function AllowedAgents({ connection: { server_id, server_name, agents } }: { connection: ConnectionView }): ReactNode {
  if (agents.length === 0) return <Text size="sm">No agent may use it yet.</Text>;
  return agents.map(({ id, name, allowed_at }) => (
    <Group key={id} gap="xs" wrap="nowrap">
      <Text size="sm">{dotted(name, id, `allowed ${relativeTime(allowed_at)}`)}</Text>
      <DeleteButton
        name={`${name} at ${server_name}`}
        verb="Disallow"
        consequence="Its next call is not sent, and it must ask you again."
        changes={["connections"]}
        remove={() => api.connections.disallow(server_id, id)}
      />
    </Group>
  ));
}

export function ConnectionsPage(): ReactNode {
  const list = useList("connections", ({ page }) => api.connections.list({ page }));
  const [stillListedAt, setStillListedAt] = useState<string>();
  async function revoke({ server_id, issuer, status }: ConnectionView): Promise<void> {
    const { revoked_at_issuer } = await api.connections.revoke(server_id);
    setStillListedAt(revoked_at_issuer || status === "expired" ? undefined : issuer);
  }
  return (
    <Page title="My connections" description="Your accounts at MCP servers, and the agents that may use them.">
      {stillListedAt && (
        <Alert color="yellow" title="The engine has deleted its tokens">
          {stillListedAt} did not confirm that, so it may still list the grant. You can remove it there.
        </Alert>
      )}
      <Listing list={list} empty={EMPTY}>
        {(connection) => {
          const { server_id, server_name, host, status, scopes, connected_at } = connection;
          return (
            <Row
              key={server_id}
              title={server_name}
              badges={<Status is={status} />}
              description={dotted(host, scopes.join(" "), `connected ${relativeTime(connected_at)}`)}
              actions={
                <>
                  {status === "expired" && <ConnectButton to={{ server_id }} label="Connect again" />}
                  <DeleteButton
                    name={server_name}
                    verb="Revoke"
                    consequence="No agent can use this account until you connect it again."
                    changes={["connections"]}
                    remove={() => revoke(connection)}
                  />
                </>
              }
            >
              <AllowedAgents connection={connection} />
            </Row>
          );
        }}
      </Listing>
    </Page>
  );
}
