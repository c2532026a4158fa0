import { Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { FolderOpen } from "lucide-react";
import type { ReactNode } from "react";
import { api, type FileListing, type StoredFile } from "../../api.ts";
import { bytesOf } from "../../ui/base64.ts";
import { Fold } from "../../ui/fold.tsx";
import { Dialog } from "../../ui/form-dialog.tsx";
import { Empty, Loaded } from "../../ui/states.tsx";
import type { Subject } from "../conversation-page.tsx";
import { isPicture } from "../files/contents.ts";
import { FileContents } from "../files/preview.tsx";
import { isGone } from "../thread.ts";
import type { DialogProps } from "./dialogs.tsx";

async function listFiles({ id, agentId, agent }: Subject): Promise<FileListing> {
  // A guest may read a conversation whose agent is hidden from them.
  const stored =
    agent && (await api.agents.get(agentId).catch((error) => (isGone(error) ? null : Promise.reject(error))));
  const own = stored?.backend?.config?.fs_namespace;
  const fs_namespace = JSON.stringify(own ?? [agentId, id, "filesystem"]);
  return api.request<FileListing>("GET", "/api/v1/files/list", { query: { fs_namespace } });
}

async function readFile(query: { fs_namespace: string; path: string }): Promise<{ type: string; contents: Blob }> {
  const { content, encoding } = await api.request<StoredFile>("GET", "/api/v1/files/content", { query });
  if (!encoding) return { type: "text/plain", contents: new Blob([content]) };
  const extension = query.path.split(".").at(-1)?.toLowerCase().replace("jpg", "jpeg");
  const type = isPicture(`image/${extension}`) ? `image/${extension}` : "application/octet-stream";
  return { type, contents: new Blob([bytesOf(content)]) };
}

function FileContent({ namespace, path }: { namespace: readonly string[]; path: string }): ReactNode {
  const query = { fs_namespace: JSON.stringify(namespace), path };
  const file = useQuery({ queryKey: ["files", "content", query], queryFn: () => readFile(query) });
  return (
    <Loaded query={file} compact>
      {(read) => <FileContents name={path.split("/").at(-1) ?? path} {...read} />}
    </Loaded>
  );
}

export function FilesDialog({ subject, onClose }: DialogProps): ReactNode {
  const listing = useQuery({
    queryKey: ["files", "list", subject.id, subject.agentId],
    queryFn: () => listFiles(subject),
  });
  return (
    <Dialog title="Files" size="xl" onClose={onClose}>
      <Loaded query={listing}>
        {({ fs_namespace, files }) => (
          <Stack gap="xs">
            {files.length === 0 && (
              <Empty
                icon={FolderOpen}
                title="No files yet"
                description="What the agent writes is kept here. If all its chats share their files, only those who may use it see them."
              />
            )}
            {files.map((path) => (
              <div key={path} className="panel">
                <Fold summary={path} open={files.length === 1}>
                  <FileContent namespace={fs_namespace} path={path} />
                </Fold>
              </div>
            ))}
          </Stack>
        )}
      </Loaded>
    </Dialog>
  );
}
