// What an agent adds to a coding harness, as the files and blocks that the program takes.
import { basename } from "node:path/posix";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { Attachments } from "../../attachments/attachments.ts";
import { digest } from "../../common/hash.ts";
import { FORM_TOOL } from "../../domain/interrupt.ts";
import type { Attachment } from "../../domain/messages.ts";
import { listedHosts } from "../../domain/network.ts";
import type { GivenFile } from "../../domain/tool.ts";
import { attachmentId } from "../../domain/user-message.ts";
import { type CodingProgram, GIVEN, HOME, PROMPT_FILE } from "../../harnesses/coding/descriptor.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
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
  await link.place({ path: GIVEN });
  await link.writeFile(PROMPT_FILE, prompt);
  for (const [path, content] of Object.entries(program.files ?? {})) await link.writeFile(`${HOME}/${path}`, content);
  const names = new Set<string>();
  for (const [path, file] of skills) {
    const content = typeof file === "string" ? file : await file.load();
    if (content !== undefined) await link.writeFile(GIVEN + path, content);
    const [, origin, folder = ""] = /^\/skills\/([^/]+)\/([^/]+)\/SKILL\.md$/.exec(path) ?? [];
    if (!origin) continue;
    const name = names.has(folder) ? `${origin}-${folder}` : folder;
    names.add(name);
    await link.place({ path: `${HOME}/${program.skillsFolder}/${name}`, link: `${GIVEN}/skills/${origin}/${folder}` });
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
    await link.place({ path, base64: data });
    lines.push(`[Attached: ${path}]`);
    if (takesImages && mimeType.startsWith("image/")) images.push({ type: "image", data, mimeType });
  }
  return { lines, images };
}
