// A program's files in memory. The command line and the engine both work out their id, and must agree on it.
import { hash } from "node:crypto";
import { digest } from "../../common/hash.ts";
import { type CodeFile, MAX_CODE_BYTES, MAX_CODE_FILES } from "../../domain/program-code.ts";

/** Of a mode, only what git keeps: the rest differs from one checkout to the next. */
export type FileContent = { bytes: Buffer; isExecutable: boolean } | { link: string };
/** By path. */
export type CodeFiles = ReadonlyMap<string, FileContent>;

/** On the way through one link and those that it leads to. A loop has no end of them. */
const MAX_NAMES_FOLLOWED = 200;

export const inPathOrder = (files: CodeFiles): [string, FileContent][] =>
  [...files].sort(([one], [other]) => (one < other ? -1 : 1));

export function codeIdOf(files: CodeFiles): string {
  return digest(
    inPathOrder(files).map(([path, file]) =>
      "link" in file ? [path, file.link] : [path, file.isExecutable, hash("sha256", file.bytes)],
    ),
  );
}

export function foldersAbove(path: string): string[] {
  return Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));
}

/** Follows links name by name, as the kernel does: `a/..` is not `.` if `a` is a link. */
export function leadsOut(files: CodeFiles, path: string): boolean {
  const [reached, ahead] = [[] as string[], path.split("/")];
  let followed = 0;
  for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    if (++followed > MAX_NAMES_FOLLOWED) return true;
    if (name === ".." && reached.pop() === undefined) return true;
    if (["", ".", ".."].includes(name)) continue;
    const file = files.get([...reached, name].join("/"));
    if (!file || !("link" in file)) reached.push(name);
    else if (file.link.startsWith("/")) return true;
    else ahead.unshift(...file.link.split("/"));
  }
  return false;
}

/** In words that follow "The folder". */
export function sizeFault(files: number, bytes: number): string | undefined {
  if (files > MAX_CODE_FILES) return `holds more than ${MAX_CODE_FILES} files`;
  return bytes > MAX_CODE_BYTES ? `holds more than ${MAX_CODE_BYTES / 1024 / 1024} MiB` : undefined;
}

export function encodeFiles(files: CodeFiles): CodeFile[] {
  return inPathOrder(files).map(([path, file]) =>
    "link" in file ? { path, ...file } : { path, base64: file.bytes.toString("base64"), executable: file.isExecutable },
  );
}

export function decodeFiles(files: readonly CodeFile[]): CodeFiles {
  const contentOf = (file: CodeFile): FileContent =>
    "link" in file
      ? { link: file.link }
      : { bytes: Buffer.from(file.base64, "base64"), isExecutable: file.executable ?? false };
  return new Map(files.map((file) => [file.path, contentOf(file)]));
}
