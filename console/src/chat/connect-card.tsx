import type { ConnectView } from "@engine/domain/views.ts";
import { Button, Group, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { ConnectButton } from "../account/connect-button.tsx";
import type { ResumeData } from "../api.ts";
import { useMe } from "../shell/session.tsx";

interface Props {
  connect: ConnectView;
  answer(data: ResumeData): void;
}

/** A turn that waits for its user's account at an MCP server. */
export function ConnectCard({ connect, answer }: Props): ReactNode {
  const { run_id, subject, server, agents, connected } = connect;
  const isMine = useMe().subject === subject;
  const names = agents.map(({ name, id }) => `${name} (${id})`).join(" and ");
  return (
    <Stack gap="sm">
      <Text size="sm">
        {names} would like to use {isMine ? "your" : "another user's"} account at <b>{server.name}</b> ({server.host}).
      </Text>
      <Text size="sm" c="dimmed">
        {isMine
          ? "An agent acts there as you, and gets what the server answers. You can take this back in My connections."
          : "Only the user whose turn it is can connect it."}
      </Text>
      <Group gap="xs">
        {isMine && <ConnectButton to={{ run_id }} label={connected ? "Allow" : `Connect ${server.name}`} />}
        <Button size="xs" variant="default" onClick={() => answer({ type: "form_input", dismissed: true })}>
          Go on without it
        </Button>
      </Group>
    </Stack>
  );
}
