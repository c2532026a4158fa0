// The Changes tab: a coding harness's workspace against its repository. It is fetched when the tab is first opened.

import { hunkHeader } from "@engine/common/hunk-header.ts";
import { Button, Code, Group, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { parsePatch, type StructuredPatch } from "diff";
import { Download, FileDiff, RotateCw } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, type History } from "../../api.ts";
import { Fold } from "../../ui/fold.tsx";
import { count, dotted, withVisibleBidi } from "../../ui/format.ts";
import { Empty, Loaded, Problem } from "../../ui/states.tsx";
import type { Subject } from "../conversation-page.tsx";
import { download } from "../files/contents.ts";
import { type Line, Listing, linesOfDiff, Tally } from "./listing.tsx";

const FILES_PER_CLICK = 200;
const OPEN_FILES = 20;
const FIRST_LINES = 200;

interface ChangedFile {
  path: string;
  note: string;
  lines: Line[];
}

interface Changes {
  patch: Blob;
  files: ChangedFile[];
}

function fileOf(file: StructuredPatch): ChangedFile {
  const { isCreate, isDelete, isRename, oldMode, newMode, hunks } = file;
  const [from, to] = [file.oldFileName, file.newFileName].map((name = "") => withVisibleBidi(name.slice("a/".length)));
  const lines = hunks.flatMap((hunk) => [hunkHeader(hunk), ...hunk.lines]);
  const note = dotted(
    isCreate && "New",
    isDelete && "Deleted",
    isRename && `Was ${from}`,
    oldMode && newMode && oldMode !== newMode && `Mode ${oldMode} to ${newMode}`,
  );
  return { path: (isDelete ? from : to) ?? "", note, lines: linesOfDiff(lines, { isNumbered: true }) };
}

async function readChanges({ id, agentId }: Subject, signal: AbortSignal): Promise<Changes> {
  const patch = await api.conversations.changes(id, { agent_id: agentId }, signal);
  return { patch, files: patch.size > 0 ? parsePatch(await patch.text()).map(fileOf) : [] };
}

function File({ file: { path, note, lines }, open }: { file: ChangedFile; open: boolean }): ReactNode {
  const summary = (
    <>
      <Text span inherit ff="monospace" fw={600}>
        {path}
      </Text>
      <Text span inherit truncate c="dimmed" flex={1}>
        {note}
      </Text>
      {lines.length > 0 && <Tally lines={lines} />}
    </>
  );
  return (
    <div className="panel">
      <Fold summary={summary} open={open}>
        <Listing lines={lines} first={FIRST_LINES} />
        {lines.length === 0 && (
          <Text size="sm" c="dimmed">
            No lines of text have changed. If it is binary, the patch has its content.
          </Text>
        )}
      </Fold>
    </div>
  );
}

function Files({ files }: { files: ChangedFile[] }): ReactNode {
  const [limit, setLimit] = useState(FILES_PER_CLICK);
  return (
    <>
      {[...files.slice(0, limit).entries()].map(([at, file]) => (
        // A file that has become a link is in the patch twice, as deleted and as new.
        <File key={`${file.path} ${file.note}`} file={file} open={at < OPEN_FILES} />
      ))}
      {files.length > limit && (
        <Button variant="subtle" size="xs" onClick={() => setLimit(limit + FILES_PER_CLICK)}>
          Show {count(Math.min(files.length - limit, FILES_PER_CLICK), "more file")}
        </Button>
      )}
    </>
  );
}

export default function ChangesTab({ subject, history }: { subject: Subject; history: History }): ReactNode {
  const { id, agentId, listed } = subject;
  const repository = history.workspace?.repository;
  const query = useQuery({
    // Whatever is under `files` is read again when a run ends.
    queryKey: ["files", "changes", id, agentId],
    queryFn: ({ signal }) => readChanges(subject, signal),
    // Each read starts a sandbox.
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  const { data, error, isFetching, refetch } = query;
  const base = repository
    ? `Against ${repository.ref ?? "the default branch"} of ${repository.url}, at ${repository.commit.slice(0, 7)}.`
    : "It has no repository, so every file is new.";
  return (
    <section className="changes" aria-label="Changes">
      <Stack gap="xs">
        <Group gap="xs" align="flex-start">
          <Stack gap={2} flex="1 1 16rem">
            {data && data.files.length > 0 && (
              <Text fw={600}>
                {count(data.files.length, "file")} changed <Tally lines={data.files.flatMap(({ lines }) => lines)} />
              </Text>
            )}
            <Text size="sm" c="dimmed">
              {base} {history.live_run && "The agent is still at work."}
            </Text>
          </Stack>
          <Button size="xs" variant="default" leftSection={<RotateCw />} loading={isFetching} onClick={() => refetch()}>
            Refresh
          </Button>
          <Button
            size="xs"
            leftSection={<Download />}
            disabled={!data?.patch.size}
            onClick={() => data && download("changes.patch", data.patch)}
          >
            Download patch
          </Button>
        </Group>
        {data && <Problem error={error} title="This may be out of date" />}
        <Loaded query={query} compact>
          {({ files }) =>
            files.length === 0 ? (
              <Empty icon={FileDiff} title="No changes yet" description="Files that git ignores are left out." />
            ) : (
              <>
                <Files files={files} />
                <Text size="sm" c="dimmed">
                  To apply them to your checkout:{" "}
                  <Code>harness-engine workspace pull {listed ? id : `CONVERSATION --agent ${agentId}`}</Code>
                </Text>
              </>
            )
          }
        </Loaded>
      </Stack>
    </section>
  );
}
