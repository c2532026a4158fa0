// Starts a command in a coding harness's workspace, with the harness's programs on its `PATH`.
import { randomUUID } from "node:crypto";
import type { Duplex } from "node:stream";
import type { Scope } from "../../domain/scope.ts";
import { HOME } from "../../harnesses/coding/descriptor.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import { channelsOf, type Exit, type Launch } from "../../sandboxes/protocol.ts";

const LOG_CHARACTERS = 500;

/** A setup finds the same programs as the harness's commands will, and those find what it has installed. */
export function launchOf(
  prefix: string,
  command: string,
  env: Record<string, string> = {},
): { command: string; env: Record<string, string> } {
  return {
    command: `PATH="$HARNESS_ENGINE_CODING_PREFIX/bin:$PATH:$HOME/.local/bin"\n${command}`,
    // An audit is a write to the registry, which would wait for approval.
    env: {
      HARNESS_ENGINE_CODING_PREFIX: prefix,
      npm_config_prefix: `${HOME}/.local`,
      npm_config_audit: "false",
      ...env,
    },
  };
}

/** Commits are the caller's. */
export function authorOf({ caller: { subject, email, profile } }: Scope): Record<string, string> {
  const [name, address] = [String(profile.name ?? email ?? subject), email ?? subject].map((text) =>
    text.replaceAll("\0", ""),
  ) as [string, string];
  return { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: address, GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: address };
}

function channel(link: WorkerLink, name: string): Promise<Duplex> {
  return new Promise((resolve) => link.channels.accept(name, resolve));
}

export async function readLogEnd(stream: Duplex): Promise<string> {
  let end = "";
  for await (const text of stream.setEncoding("utf8")) end = (end + text).slice(-LOG_CHARACTERS);
  return end.toWellFormed().trim();
}

/** Runs a command in the workspace, with no network and no way to the engine. `read` takes its standard output. */
export async function launchAlone<Output>(
  link: WorkerLink,
  launch: Pick<Launch, "command" | "env">,
  read: (stream: Duplex) => Promise<Output>,
): Promise<{ output: Output; logEnd: string; exit: Exit }> {
  const id = randomUUID();
  const names = channelsOf(id);
  const [output, logEnd, exit] = await Promise.all([
    channel(link, names.output).then(read),
    channel(link, names.log).then(readLogEnd),
    link.launch({ ...launch, id, input: "", role: "workspace setup", network: { id, listed: [] } }),
  ]);
  return { output, logEnd, exit };
}
