// What an agent adds to a coding harness, as the files and blocks that the program takes.
import { basename } from "node:path/posix";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import { z } from "zod";
import type { Attachments } from "../../attachments/attachments.ts";
import { digest } from "../../common/hash.ts";
import { FORM_TOOL } from "../../domain/interrupt.ts";
import type { Attachment } from "../../domain/messages.ts";
import { listedHosts } from "../../domain/network.ts";
import type { GivenFile } from "../../domain/tool.ts";
import { attachmentId } from "../../domain/user-message.ts";
import { type CodingProgram, GIVEN, HOME, PROMPT_FILE } from "../../harnesses/coding/descriptor.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { Placing } from "../../sandboxes/protocol.ts";
import { builtinsOf } from "../../tools/builtin/catalog.ts";
import { storedKey } from "../../tools/builtin/keys.ts";
import { MCP_NAME } from "../programs/mcp-wire.ts";
import type { Serving } from "../programs/serving.ts";
import { systemPrompt } from "../system-prompt.ts";
import { programOf } from "./notes.ts";

const OF_THE_SERVER = `The tools that are named from here on are those of the MCP server \`${MCP_NAME}\`.`;

export interface Provisions {
  prompt: string;
  skills: [path: string, content: GivenFile][];
  /** Whether it may ask its user questions, as forms. */
  mayAsk: boolean;
  /** Of all that a program reads only as it starts. */
  digest: string;
}

export const place = (link: WorkerLink, placing: Placing): Promise<unknown> => link.ask("place", placing, z.unknown());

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
export function authorOf({ caller: { subject, email, profile } }: Serving["scope"]): Record<string, string> {
  const [name, address] = [String(profile.name ?? email ?? subject), email ?? subject].map((text) =>
    text.replaceAll("\0", ""),
  ) as [string, string];
  return { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: address, GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: address };
}

export function provisionsOf({ scope, equipment: { sets, tools } }: Serving, ownPrompt: string): Provisions {
  const added = systemPrompt("", sets, undefined);
  const prompt = [ownPrompt.trim(), added && `${OF_THE_SERVER}\n\n${added}`].filter(Boolean).join("\n\n");
  const skills = sets.flatMap(({ skillFiles = [] }) => [...skillFiles]);
  const { builtin_tools: builtins = {} } = scope.agent;
  const mayAsk = !storedKey(builtins, FORM_TOOL) || builtinsOf(builtins).enabled.has(FORM_TOOL);
  const read = [
    mayAsk,
    programOf(scope),
    scope.agent.model,
    prompt,
    skills.map(([path, file]) => [path, typeof file === "string" ? file : file.sha256]),
    [...tools.values()].map(({ name, description, inputSchema }) => [name, description, inputSchema]),
    listedHosts(scope.agent.workspace.network).map(({ host, port }) => [host, port]),
  ];
  return { prompt, skills, mayAsk, digest: digest(read) };
}

/** `$HOME` gets only a link to each skill, so that one which is taken from the agent is gone at the next start. */
export async function provide(link: WorkerLink, program: CodingProgram, { prompt, skills }: Provisions): Promise<void> {
  const write = (path: string, content: Buffer | string): Promise<unknown> =>
    place(link, { path, base64: Buffer.from(content).toString("base64") });
  await place(link, { path: GIVEN });
  await write(PROMPT_FILE, prompt);
  for (const [path, content] of Object.entries(program.files ?? {})) await write(`${HOME}/${path}`, content);
  const names = new Set<string>();
  for (const [path, file] of skills) {
    const content = typeof file === "string" ? file : await file.load();
    if (content !== undefined) await write(GIVEN + path, content);
    const [, origin, folder = ""] = /^\/skills\/([^/]+)\/([^/]+)\/SKILL\.md$/.exec(path) ?? [];
    if (!origin) continue;
    const name = names.has(folder) ? `${origin}-${folder}` : folder;
    names.add(name);
    await place(link, { path: `${HOME}/${program.skillsFolder}/${name}`, link: `${GIVEN}/skills/${origin}/${folder}` });
  }
}

/** Each file is saved under `$HOME`, which the lines say. An image also goes to the model, if the program takes it. */
export async function attach(
  link: WorkerLink,
  attachments: Attachments,
  files: readonly Attachment[],
  takesImages: boolean,
): Promise<{ lines: string[]; images: ContentBlock[] }> {
  const lines: string[] = [];
  const images: ContentBlock[] = [];
  for (const file of files) {
    const { key, uri, name = "file", mimeType } = file;
    const data = key ? (await attachments.read(key))?.toString("base64") : undefined;
    if (data === undefined) {
      lines.push(`[Attached: ${name}, ${uri ? `at ${uri}` : "which is no longer stored"}]`);
      continue;
    }
    const safeName = basename(name)
      .replace(/[^\p{L}\p{N}._-]/gu, "_")
      .slice(-60);
    const path = `${HOME}/attachments/${attachmentId(file)?.slice(0, 8)}-${safeName}`;
    await place(link, { path, base64: data });
    lines.push(`[Attached: ${path}]`);
    if (takesImages && mimeType.startsWith("image/")) images.push({ type: "image", data, mimeType });
  }
  return { lines, images };
}
