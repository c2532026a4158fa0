// Puts a case's files into a sandbox's workspace.
import type { Scope } from "../../domain/scope.ts";
import { WORKSPACE } from "../../harnesses/coding/descriptor.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import { noteSnapshot, ownerOf } from "../../sandboxes/snapshots/note.ts";
import type { WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";
import { CASE_FILES_NOTE } from "../../tools/files/case-files.ts";

/** `path` is from the workspace's root. */
export async function placeInWorkspace(link: WorkerLink, path: string, content: string | Buffer): Promise<void> {
  await link.writeFile(`${WORKSPACE}/${path}`, content);
}

/** Once for a rehearsal, before its program starts. The workspace is saved, so that a restart finds them there. */
export async function layOutCaseFiles(
  snapshots: Pick<WorkspaceSnapshots, "save">,
  link: WorkerLink,
  scope: Scope,
): Promise<void> {
  const files = scope.rehearsal?.files;
  if (!files || scope.parent || scope.notes.get(CASE_FILES_NOTE)) return;
  for (const [path, content] of Object.entries(files)) await placeInWorkspace(link, path, content);
  noteSnapshot(scope, await snapshots.save(link, ownerOf(scope), "workspace", scope));
  scope.notes.set(CASE_FILES_NOTE, true);
}
