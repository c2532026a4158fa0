// Gives a rehearsal the files of its case, as its tools are loaded. A program gets them in its sandbox instead.
import { isHosted } from "../../domain/coding.ts";
import type { Scope } from "../../domain/scope.ts";
import { NO_TOOLS, type ToolSet, type ToolSource } from "../../domain/tool.ts";
import { absolutePath, type WorkspaceOf } from "./workspace.ts";

/** Set once they are there, so that a run which is taken over keeps what the agent has made of them. */
export const CASE_FILES_NOTE = "case.files";

export function createCaseFileSource(workspaceOf: WorkspaceOf): ToolSource {
  async function write(scope: Scope, files: Record<string, string>): Promise<ToolSet> {
    for (const [path, content] of Object.entries(files))
      await workspaceOf(scope).overwrite(absolutePath(path), content);
    scope.notes.set(CASE_FILES_NOTE, true);
    return NO_TOOLS;
  }

  return (scope) => {
    const files = scope.rehearsal?.files;
    const isDue = files && !scope.parent && !isHosted(scope.agent) && !scope.notes.get(CASE_FILES_NOTE);
    return isDue ? write(scope, files) : NO_TOOLS;
  };
}
