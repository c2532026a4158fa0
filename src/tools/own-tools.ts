// The tools that the engine itself provides.

import type { Access } from "../access/access.ts";
import type { ByteBudget } from "../common/byte-budget.ts";
import type { Log } from "../common/log.ts";
import type { Policy, PolicySource } from "../domain/policy.ts";
import type { ToolSource } from "../domain/tool.ts";
import type { Files } from "../files/files.ts";
import type { NamespaceGuard } from "../files/namespace-guard.ts";
import type { Harnesses } from "../harnesses/harnesses.ts";
import { createDispatcher } from "../network/outbound.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";
import type { WorkspaceSnapshots } from "../sandboxes/snapshots/workspace-snapshots.ts";
import type { Settings } from "../settings/settings.ts";
import type { AgentReader } from "../store/agent-reader.ts";
import type { Store } from "../store/store.ts";
import { createBuiltinSource } from "./builtin/source.ts";
import { Web } from "./builtin/web/client.ts";
import { createCaseFileSource } from "./files/case-files.ts";
import { createShrink, largeResultPolicy } from "./files/large-results.ts";
import { createFileSource } from "./files/source.ts";
import { createWorkspaces } from "./files/workspace.ts";
import type { McpSource } from "./mcp/source.ts";
import { LastingWorkspace } from "./shell/lasting.ts";
import type { CommandRunner } from "./shell/runner.ts";
import { createShellSource } from "./shell/source.ts";
import type { SkillPlatform } from "./skills/platform.ts";
import { createSkills } from "./skills/source.ts";
import { createSubagentSource } from "./subagents/source.ts";
import { todoSource } from "./todos/source.ts";

export interface OwnToolParts {
  settings: Settings;
  log: Log;
  store: Store;
  access: Access;
  agents: AgentReader;
  files: Files;
  budget: ByteBudget;
  workspaceSnapshots: WorkspaceSnapshots;
  guard: NamespaceGuard;
  mcp: McpSource;
  skillPlatform: SkillPlatform;
  harnesses: Harnesses;
  sandboxes: Sandboxes | undefined;
  commands: CommandRunner;
}

export interface OwnTools {
  /** Those whose names clients act on. They go before any other source, so that no server's tool can take a name. */
  first: ToolSource[];
  /** Their warnings come after those of MCP servers. */
  last: ToolSource[];
  /** The outermost policy, so that it sees each result as it will be stored. */
  largeResults: PolicySource;
  close(): Promise<void>;
}

export function createOwnTools(parts: OwnToolParts): OwnTools {
  const { settings, log } = parts;
  const web = new Web(settings.HARNESS_ENGINE_MAX_FETCH_BYTES, (options) => createDispatcher(settings, options));
  const skills = createSkills(parts);
  const workspaceOf = createWorkspaces({ ...parts, skillFiles: skills.files });
  const shrink = createShrink(workspaceOf, log);
  const policies: Policy[] = [largeResultPolicy(shrink, parts.budget)];
  return {
    first: [
      createCaseFileSource(workspaceOf),
      todoSource,
      createFileSource(workspaceOf, settings, parts.access),
      createShellSource(workspaceOf, parts, new LastingWorkspace(parts.workspaceSnapshots)),
      createSubagentSource({ ...parts, shrink }),
      createBuiltinSource(web),
    ],
    last: [skills.source],
    largeResults: () => policies,
    async close() {
      await web.close();
    },
  };
}
