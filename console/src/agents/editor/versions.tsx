import { Button, Group, NativeSelect, Stack } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { type AgentVersion, api } from "../../api.ts";
import { Dialog } from "../../ui/form-dialog.tsx";
import { dotted, relativeTime } from "../../ui/format.ts";
import { Loaded } from "../../ui/states.tsx";
import { draftOf } from "./draft.ts";
import { DraftDiff } from "./draft-diff.tsx";
import { useEditor } from "./use-editor.ts";

function Comparison({
  versions,
  onClose,
  children,
}: {
  versions: AgentVersion[];
  onClose(): void;
  children: ReactNode;
}): ReactNode {
  const { readOnly, stored, change } = useEditor();
  // Places in the list, which has the newest first.
  const [from, setFrom] = useState(Math.min(1, versions.length - 1));
  const [to, setTo] = useState(0);
  const data = versions.map(({ version, staged, created_at, created_by_name }, at) => ({
    value: String(at),
    label: dotted(`Version ${version}`, staged && "staged", relativeTime(created_at), created_by_name),
  }));
  const older = versions[from];

  function restore(): void {
    // Who may use the agent is not what anyone means to roll back.
    const {
      visibility: _visibility,
      owner_team_slug: _owner,
      shared_with_teams: _shared,
      ...fields
    } = draftOf(older?.config);
    change(fields);
    onClose();
  }

  return (
    <Stack gap="sm">
      <div className="inputs">
        <NativeSelect label="From" data={data} value={from} onChange={({ target }) => setFrom(Number(target.value))} />
        <NativeSelect label="To" data={data} value={to} onChange={({ target }) => setTo(Number(target.value))} />
      </div>
      <DraftDiff before={draftOf(older?.config)} after={draftOf(versions[to]?.config)} />
      <Group justify="flex-end" gap="xs">
        {children}
        {!readOnly && older?.version !== stored?.version && (
          <Button variant="default" onClick={restore}>
            Replace the draft with version {older?.version}
          </Button>
        )}
      </Group>
    </Stack>
  );
}

export function VersionsDialog({ id, onClose }: { id: string; onClose(): void }): ReactNode {
  const query = useInfiniteQuery({
    queryKey: ["versions", id],
    queryFn: ({ pageParam: page }) => api.agents.versions(id, { page }),
    initialPageParam: 1,
    getNextPageParam: ({ has_more, page }) => (has_more ? page + 1 : undefined),
    gcTime: 0,
  });
  return (
    <Dialog title="Versions" size="xl" onClose={onClose}>
      <Loaded query={query}>
        {({ pages }) => (
          <Comparison versions={pages.flatMap(({ items }) => items)} onClose={onClose}>
            {query.hasNextPage && (
              <Button variant="subtle" onClick={() => query.fetchNextPage()}>
                List older versions
              </Button>
            )}
          </Comparison>
        )}
      </Loaded>
    </Dialog>
  );
}
