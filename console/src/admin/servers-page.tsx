import { Badge, Button, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Plug } from "lucide-react";
import { type ReactNode, useState } from "react";
import { ConnectButton } from "../account/connect-button.tsx";
import { api, type Probe, type ServerFields, type ServerView } from "../api.ts";
import { CodeBlock } from "../markdown/code-block.tsx";
import { Dialog } from "../ui/form-dialog.tsx";
import { count, dotted } from "../ui/format.ts";
import { Row } from "../ui/row.tsx";
import { Loaded, Problem } from "../ui/states.tsx";
import { Warnings } from "../ui/warnings.tsx";
import type { Registry } from "./registry.ts";
import { RegistryPage } from "./registry-page.tsx";
import { ServerForm } from "./server-form.tsx";
import { fieldsOf, type ServerValues, valuesOf, withoutSecrets } from "./server-values.ts";

function ProbeResult({ probe }: { probe: Probe }): ReactNode {
  const { server_id, tools, error, output, needs_connection, unusable_tools = [] } = probe;
  if (needs_connection) {
    return (
      <>
        <Text size="sm">This server shows its tools once you have connected your account.</Text>
        <ConnectButton to={{ server_id }} label="Connect" />
      </>
    );
  }
  if (!tools) {
    return (
      <>
        <Problem error={new Error(error ?? "The server did not answer.")} />
        {output && <CodeBlock label="Its last output" code={output} />}
      </>
    );
  }
  return (
    <>
      <Text size="sm" role="status">
        Connected. It offers {count(tools.length, "tool")}
        {unusable_tools.length > 0 && `, and ${unusable_tools.length} that agents cannot use`}.
      </Text>
      <ul className="panel rows" hidden={tools.length + unusable_tools.length === 0}>
        {unusable_tools.map(({ name, reason }) => (
          <Row
            key={`unusable ${name}`}
            title={name}
            badges={<Badge color="red">Unusable</Badge>}
            description={reason}
          />
        ))}
        {tools.map(({ name, description }) => (
          <Row key={name} title={name} description={description} />
        ))}
      </ul>
    </>
  );
}

function ProbeDialog({ server, onClose }: { server: ServerView; onClose(): void }): ReactNode {
  const query = useQuery({
    queryKey: ["probe", server._id, "report"],
    queryFn: () => api.mcpServers.probe(server._id),
    gcTime: 0,
    refetchOnWindowFocus: false,
  });
  return (
    <Dialog title={`Tools of ${server.name}`} size="lg" onClose={onClose}>
      <Stack gap="xs">
        {server.credential_faults && <Warnings warnings={server.credential_faults} />}
        <Loaded query={query} compact>
          {(probe) => <ProbeResult probe={probe} />}
        </Loaded>
        <Button variant="default" ml="auto" loading={query.isFetching} onClick={() => query.refetch()}>
          Probe again
        </Button>
      </Stack>
    </Dialog>
  );
}

function ProbeButton({ server }: { server: ServerView }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button size="xs" variant="default" aria-label={`Probe ${server.name}`} onClick={() => setOpen(true)}>
        Probe
      </Button>
      {isOpen && <ProbeDialog server={server} onClose={() => setOpen(false)} />}
    </>
  );
}

const SERVERS: Registry<ServerValues, ServerFields, ServerView> = {
  kind: "servers",
  type: "mcp_server",
  title: "MCP servers",
  noun: "MCP server",
  description: "Where agents get their tools.",
  consequence: "Agents that use this server lose its tools.",
  sharing: "owner",
  icon: Plug,
  calls: api.mcpServers,
  valuesOf,
  fieldsOf,
  storable: withoutSecrets,
  labels: {
    args: "Arguments",
    cwd: "Working folder",
    env: "Environment variables",
    notify: "Notifications",
    oauth: "OAuth",
    require_approval: "Tools that need approval",
  },
  Form: ServerForm,
  summary: (server) => ({
    badges: (
      <>
        <Badge>{server.transport}</Badge>
        {!server.enabled && <Badge color="yellow">Disabled</Badge>}
        {server.missing_variables && <Badge color="yellow">Needs {server.missing_variables.join(", ")}</Badge>}
      </>
    ),
    description: dotted(
      server._id,
      server.description,
      server.transport === "stdio" ? server.command : server.endpoint,
    ),
    warnings: server.credential_faults,
    actions: server.permissions.can_invoke && <ProbeButton server={server} />,
  }),
};

export const ServersPage = (): ReactNode => <RegistryPage registry={SERVERS} />;
