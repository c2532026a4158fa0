import { ActionIcon, Menu, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Activity, Archive, Bot, Ellipsis, Folder, Pencil, Share2, Trash2 } from "lucide-react";
import { lazy, type ReactNode, Suspense, useRef, useState } from "react";
import { Link } from "react-router";
import { api, refresh } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { AgentAvatar } from "../ui/agent-avatar.tsx";
import { dotted } from "../ui/format.ts";
import { agentPath } from "../ui/paths.ts";
import { Problem } from "../ui/states.tsx";
import type { Subject } from "./conversation-page.tsx";
import type { DialogName } from "./dialogs/dialogs.tsx";

const ChatDialog = lazy(() => import("./dialogs/dialogs.tsx"));

export function ChatHeader({
  subject,
  name,
  harness,
}: {
  subject: Subject;
  name: string;
  harness?: string;
}): ReactNode {
  const { id, listed, agentId, agent } = subject;
  const { read_only } = useMe();
  const [dialog, setDialog] = useState<DialogName>();
  const menuButton = useRef<HTMLButtonElement>(null);
  const archiving = useMutation({
    mutationFn: () => api.conversations.update(id, { is_archived: !listed?.is_archived }),
    onSuccess: () => refresh("conversations"),
  });

  /** The item goes with its menu, so the focus is to return to the menu's button. */
  const opens = (next: DialogName) => (): void => {
    menuButton.current?.focus();
    setDialog(next);
  };

  return (
    <>
      <div className="chat-head">
        <AgentAvatar agent={agent ?? { id: agentId, name }} />
        <div className="entry">
          <Text component="h1" size="md" fw={700} truncate>
            {listed?.title ?? name}
          </Text>
          <Text size="xs" c="dimmed" truncate>
            {dotted(name, harness, listed?.is_shared && "Shared", listed?.is_archived && "Archived")}
          </Text>
        </div>
        <ActionIcon size="lg" aria-label="Files" title="Files" onClick={() => setDialog("files")}>
          <Folder />
        </ActionIcon>
        <Menu withinPortal={false} returnFocus={!dialog}>
          <Menu.Target>
            <ActionIcon ref={menuButton} size="lg" aria-label="Conversation actions">
              <Ellipsis />
            </ActionIcon>
          </Menu.Target>
          <Menu.Dropdown>
            <Menu.Item
              component={Link}
              to={`/runs?${new URLSearchParams({ conversation_id: id })}`}
              leftSection={<Activity />}
            >
              Runs
            </Menu.Item>
            {agent && (
              <Menu.Item component={Link} to={agentPath(agentId)} leftSection={<Bot />}>
                Agent
              </Menu.Item>
            )}
            {listed?.access_level === "owner" && (
              <>
                <Menu.Divider />
                <Menu.Item leftSection={<Pencil />} onClick={opens("rename")}>
                  Rename
                </Menu.Item>
                {!read_only && (
                  <Menu.Item leftSection={<Share2 />} onClick={opens("share")}>
                    Share
                  </Menu.Item>
                )}
                <Menu.Item leftSection={<Archive />} onClick={() => archiving.mutate()}>
                  {listed.is_archived ? "Unarchive" : "Archive"}
                </Menu.Item>
                <Menu.Item leftSection={<Trash2 />} onClick={opens("delete")}>
                  Delete
                </Menu.Item>
              </>
            )}
          </Menu.Dropdown>
        </Menu>
      </div>
      <Problem error={archiving.error} />
      <Suspense>
        {dialog && <ChatDialog name={dialog} subject={subject} onClose={() => setDialog(undefined)} />}
      </Suspense>
    </>
  );
}
