import { ActionIcon, Badge, Button } from "@mantine/core";
import { Bot, CopyPlus, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { type AgentView, api } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { AgentAvatar } from "../ui/agent-avatar.tsx";
import { DeleteButton } from "../ui/delete-button.tsx";
import { dotted } from "../ui/format.ts";
import { Listing, SearchBox, useList } from "../ui/listing.tsx";
import { useHarnessName } from "../ui/lookups.ts";
import { Page } from "../ui/page.tsx";
import { agentPath, newChatPath } from "../ui/paths.ts";
import { Row } from "../ui/row.tsx";
import { Status } from "../ui/status.tsx";

function AgentRow({ agent }: { agent: AgentView }): ReactNode {
  const { _id: id, permissions, enabled, visibility, owner_team_slug } = agent;
  // Another writer may have stored anything.
  const name = String(agent.name ?? id);
  const { read_only } = useMe();
  const harnessName = useHarnessName();
  const badges = (
    <>
      <Status is={visibility} label={visibility === "team" ? owner_team_slug : undefined} />
      {!enabled && <Badge color="yellow">Disabled</Badge>}
    </>
  );
  const actions = (
    <>
      {enabled && (
        <Button component={Link} to={newChatPath(id)} size="xs" variant="default" aria-label={`Chat with ${name}`}>
          Chat
        </Button>
      )}
      {!read_only && (
        <ActionIcon
          component={Link}
          to={`/new-agent?${new URLSearchParams({ from: id })}`}
          aria-label={`Clone ${name}`}
          title="Clone"
        >
          <CopyPlus />
        </ActionIcon>
      )}
      {permissions.can_manage && !agent.is_system && !agent.config_driven && (
        <DeleteButton
          name={name}
          consequence="Its versions go with it, and its conversations can only be read."
          dependency={{ type: "agent", id }}
          changes={["agents", "conversations"]}
          remove={() => api.agents.delete(id)}
        />
      )}
    </>
  );
  return (
    <Row
      icon={<AgentAvatar agent={{ id, name, ui: agent.ui }} />}
      title={name}
      to={agentPath(id)}
      badges={badges}
      description={dotted(harnessName(agent.harness.id), agent.model?.id, agent.description)}
      actions={actions}
    />
  );
}

export function AgentsPage(): ReactNode {
  const list = useList("agents", api.agents.list);
  const { read_only } = useMe();
  const add = !read_only && (
    <Button component={Link} to="/new-agent" leftSection={<Plus />}>
      New agent
    </Button>
  );
  const description = read_only
    ? "Agents are managed in CAIPE. Here you can read them and chat."
    : "Write an agent once, and run it on any harness.";
  return (
    <Page title="Agents" description={description} actions={add}>
      <SearchBox list={list} label="Search agents" />
      <Listing
        list={list}
        empty={{
          icon: Bot,
          title: "No agents yet",
          description: "An agent is a prompt, a model and the tools that it may use.",
        }}
      >
        {(agent) => <AgentRow key={agent._id} agent={agent} />}
      </Listing>
    </Page>
  );
}
