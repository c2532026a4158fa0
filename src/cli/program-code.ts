import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import type { Client } from "../client/index.ts";
import { codeFileSchema } from "../domain/program-code.ts";
import { isText } from "../files/is-text.ts";
import { type CodeFiles, decodeFiles, type FileContent } from "../sandboxes/programs/code-files.ts";

/** Comparing two texts that have little in common takes the square of their length. */
const MAX_CHANGED_LINES = 2000;

export interface FileChange {
  path: string;
  outcome: "added" | "changed" | "removed";
  patch: string;
}

export async function downloadCode({ agents }: Client, id: string, code: string): Promise<CodeFiles> {
  // The paths are about to be written to.
  return decodeFiles(codeFileSchema.array().parse((await agents.code(id, { code })).files));
}

/** Undefined if it is binary. */
function textOf(file: FileContent | undefined): string | undefined {
  if (!file) return "";
  if ("link" in file) return `A link to ${file.link}\n`;
  return isText(file.bytes) ? file.bytes.toString() : undefined;
}

function patchOf(name: string, before: FileContent | undefined, after: FileContent | undefined): string {
  const [was, is] = [textOf(before), textOf(after)];
  const [from, to] = [before ? name : "/dev/null", after ? name : "/dev/null"];
  const options = { headerOptions: FILE_HEADERS_ONLY, maxEditLength: MAX_CHANGED_LINES };
  if (before && after && was !== undefined && was === is) return `The mode of ${name} differs\n`;
  const areText = was !== undefined && is !== undefined;
  const patch = areText && createTwoFilesPatch(from, to, was, is, undefined, undefined, options);
  return patch || `Files ${from} and ${to} differ\n`;
}

export function compareCode(id: string, before: CodeFiles, after: CodeFiles): FileChange[] {
  return [...new Set([...before.keys(), ...after.keys()])].sort().flatMap((path) => {
    const [was, is] = [before.get(path), after.get(path)];
    if (isDeepStrictEqual(was, is)) return [];
    return [{ path, outcome: was ? (is ? "changed" : "removed") : "added", patch: patchOf(`${id}/${path}`, was, is) }];
  });
}

/** The folder must be new. Links come last, so that nothing is written through one. */
export function writeCode(folder: string, files: CodeFiles): void {
  mkdirSync(folder);
  for (const [path, file] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    if ("bytes" in file) writeFileSync(join(folder, path), file.bytes, { mode: file.isExecutable ? 0o777 : 0o666 });
  }
  for (const [path, file] of files) if ("link" in file) symlinkSync(file.link, join(folder, path));
}
