// `execute`: a shell on the agent's files. The call is gated and recorded here, and only the command runs in the worker.
import { z } from "zod";
import { DECISIONS } from "../../domain/agent.ts";
import { formatAuthority, listedHosts } from "../../domain/network.ts";
import type { Scope } from "../../domain/scope.ts";
import { NO_TOOLS, reserveFor, type Tool, type ToolSource } from "../../domain/tool.ts";
import { isSupplied } from "../../harnesses/capabilities.ts";
import type { Harnesses } from "../../harnesses/harnesses.ts";
import type { Placement } from "../../harnesses/placement.ts";
import type { CommandLimits, Execution } from "../../sandboxes/protocol.ts";
import type { Sandboxes } from "../../sandboxes/sandboxes.ts";
import { noteWriters } from "../../sandboxes/snapshots/note.ts";
import { defineTool } from "../define.ts";
import type { WorkspaceOf } from "../files/workspace.ts";
import { waivesExecute } from "../gates.ts";
import { type LastingWorkspace, outlastsTurn } from "./lasting.ts";
import type { CommandJob, CommandRunner } from "./runner.ts";
import { type Crossing, copyBack, copyIn } from "./sync.ts";

const GUIDANCE =
  "## Shell\n\n`execute` runs a command in a sandbox, in a folder that holds your files: `/notes/a.txt` is " +
  "`./notes/a.txt` there. Files that a command writes in that folder become your files. " +
  "Calls of one message run side by side, so write a file in one message and run it in the next.";
const FOR_THE_CONVERSATION = "That folder and `$HOME` last as long as the conversation, and `$TMPDIR` does not.";
const FOR_THE_TURN =
  "Only your files outlast the user's next message. All else in that folder and `$HOME` ends with it.";

function networkGuidance({ agent }: Scope): string {
  const hosts = listedHosts(agent.workspace.network);
  if (hosts.length === 0) return "Expect no network.";
  const reach = `Commands can reach only these hosts, over HTTP and HTTPS: ${hosts.map(formatAuthority).join(", ")}.`;
  const signedIn = hosts.filter(({ headers }) => Object.keys(headers).length > 0).map(formatAuthority);
  if (signedIn.length === 0) return reach;
  return (
    `${reach} Credentials are added for you to HTTPS requests to ${signedIn.join(", ")}. A request there that ` +
    "changes something may wait for a person's approval, so give it no time limit, and make it last in its command."
  );
}

const isWaived = ({ agent, edited = agent }: Scope): boolean => waivesExecute(agent) && waivesExecute(edited);

/** How a command ended, for the model. */
function endingOf(execution: Execution, seconds: number, limits: CommandLimits): string[] {
  const { exitCode, stoppedAt, filledDisk, leftRunning } = execution;
  const stops = {
    seconds: `Stopped after ${seconds} seconds`,
    memory: `Stopped at the memory limit of ${limits.memoryMb} MiB (command_memory_mb)`,
    processes: `Stopped at the limit of ${limits.processes} processes and threads (command_processes)`,
  };
  const notes = [stoppedAt ? stops[stoppedAt] : exitCode === null ? "Killed" : `Exit code ${exitCode}`];
  if (filledDisk) notes.push("The sandbox's disk was full, so files that the command wrote may be cut short");
  if (leftRunning > 0 && !stoppedAt) notes.push(`Background processes ended with the command: ${leftRunning}`);
  return notes;
}

function jobOf(
  crossing: Crossing,
  lasting: LastingWorkspace,
  scope: Scope,
  { command, seconds }: Pick<CommandJob, "command" | "seconds">,
): CommandJob {
  const { link } = crossing;
  return {
    command,
    seconds,
    async before() {
      await lasting.beforeCommand(link, scope);
      const given = await copyIn(crossing, { turn: scope.turnId, keep: outlastsTurn(scope) });
      noteWriters(scope, given.writers);
      return given;
    },
    async after(given, execution) {
      const ending = endingOf(execution, seconds, link.sandbox.commandLimits);
      const saving = [...(await copyBack(crossing, given)), ...(await lasting.afterCommand(link, scope))];
      const notes = [...ending, ...saving].map((note) => `[${note}]`);
      return {
        text: [execution.output.replace(/\n$/, ""), ...notes].filter(Boolean).join("\n"),
        isError: execution.exitCode !== 0 || execution.stoppedAt !== undefined,
      };
    },
  };
}

export interface ShellParts {
  harnesses: Harnesses;
  sandboxes: Sandboxes | undefined;
  commands: CommandRunner;
}

export function createShellSource(
  workspaceOf: WorkspaceOf,
  { harnesses, sandboxes, commands: runner }: ShellParts,
  lasting: LastingWorkspace,
): ToolSource {
  if (!sandboxes) return () => NO_TOOLS;

  function placementOf({ agent: { harness } }: Scope): Placement | undefined {
    const installed = harnesses.get(harness.id);
    const isOffered = isSupplied(installed.capabilitiesOf(harness.profile_id)["sandbox.workspace"]);
    const { placement, commands = placement } = installed.installation;
    // A program has a shell of its own.
    return isOffered && !installed.hostsProgram ? commands : undefined;
  }

  const tool = defineTool({
    resumable: true,
    contained: true,
    name: "execute",
    description: "Runs a command with `sh` in the folder of your files, and gives its output and exit code.",
    parameters: {
      command: z
        .string()
        .min(1)
        .max(30_000)
        .regex(/^[^\0]*$/),
      timeout: z.int().min(1).max(3600).default(120).describe("In seconds."),
    },
    async run({ command, timeout: seconds }, context) {
      const { scope } = context;
      const { link, release } = await sandboxes.borrow(placementOf(scope) as Placement, scope);
      const crossing = { link, workspace: workspaceOf(scope), signal: scope.signal, reserve: reserveFor(context) };
      return runner.run(context, link, jobOf(crossing, lasting, scope, { command, seconds })).finally(release);
    },
  });
  const gated: Tool = { ...tool, gate: () => DECISIONS };
  return (scope) =>
    scope.agent.workspace.persistence !== "none" && placementOf(scope)
      ? {
          tools: [isWaived(scope) ? tool : gated],
          guidance: [GUIDANCE, networkGuidance(scope), outlastsTurn(scope) ? FOR_THE_CONVERSATION : FOR_THE_TURN].join(
            " ",
          ),
        }
      : NO_TOOLS;
}
