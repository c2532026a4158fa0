// What an agent may say of a coding harness.
import { isCoding } from "../../domain/coding.ts";
import { type Authority, formatAuthority, listedHosts, parseAuthority } from "../../domain/network.ts";
import { PROGRAM } from "../../domain/program.ts";
import type { InstalledHarness } from "../../harnesses/installed.ts";
import { suggestion } from "../../tools/misnamed.ts";
import type { Draft, Outline } from "./draft.ts";
import { type Finding, noEffect, removal, replacement } from "./findings.ts";

/** A rule that fits no tool would guard nothing. There is no fix, since to remove it would guard nothing either. */
export function codingFindings({ harness, interrupt_on }: Outline, installed: InstalledHarness): Finding[] {
  const tools = installed.installation.coding?.programs[installed.profileId(harness.profile_id) ?? ""]?.tools;
  if (!tools) return [];
  const rules = Object.entries(interrupt_on?.[PROGRAM] ?? {});
  return rules
    .filter(([name, rule]) => rule && name !== "*" && !tools.includes(name))
    .map(([name]) => ({
      code: "invalid_field",
      path: ["interrupt_on", PROGRAM, name],
      message: `${installed.harness.displayName} has no tool '${name}'.${suggestion(name, tools)} Its tools are ${tools.join(", ")}.`,
    }));
}

export function workspaceFindings(draft: Draft): Finding[] {
  const { repository, setup, network } = draft.workspace ?? {};
  if (!isCoding(draft)) {
    const message = "Only a coding harness has this: claude_code, codex, opencode or acp.";
    const paths = Object.entries({ repository, setup }).flatMap(([field, value]) =>
      value ? [["workspace", field]] : [],
    );
    return paths.map((path) => noEffect(path, message, removal(path)));
  }
  if (!repository) return [];
  const { hostname, port, protocol } = new URL(repository.url);
  const usual = protocol === "https:" ? 443 : 80;
  const wanted = parseAuthority(port ? `${hostname}:${port}` : hostname);
  const fits = ({ host, port = usual }: Authority): boolean => host === wanted?.host && port === (wanted.port ?? usual);
  if (!wanted || listedHosts(network).some(fits)) return [];
  const host = formatAuthority(wanted);
  const message = `Its host is not in workspace.network. Add ${host} there, with its credential if it needs one.`;
  const fix = replacement(["workspace", "network"], [...(network ?? []), host], `Allow ${host}`);
  return [{ code: "invalid_field", path: ["workspace", "repository", "url"], message, fix }];
}
