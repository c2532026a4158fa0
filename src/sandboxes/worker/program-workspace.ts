// What a program finds in its workspace beside its own files: links to its code, and the message's attachments.

import {
  chmodSync,
  existsSync,
  lstatSync,
  lutimesSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { join, parse } from "node:path";
import type { AttachedFile } from "../programs/protocol.ts";
import { mtimeOf, secondsOf } from "../snapshots/packing/entries.ts";
import { attempt } from "./attempt.ts";
import type { Folder } from "./folder.ts";

const ATTACHMENTS = "attachments";
/** With room for a number, each stays within the 255 bytes of a name. */
const MAX_STEM_CHARACTERS = 60;
const MAX_EXTENSION_CHARACTERS = 16;

const isTaken = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

/** `report.pdf`, then `report-2.pdf`, and so on. */
function firstName(wanted: string, suits: (name: string) => boolean): string {
  const { name, ext } = parse(wanted);
  const [stem, extension] = [name.slice(0, MAX_STEM_CHARACTERS), ext.slice(0, MAX_EXTENSION_CHARACTERS)];
  for (let number = 1; ; number++) {
    const candidate = `${stem}${number > 1 ? `-${number}` : ""}${extension}`.toWellFormed();
    if (suits(candidate)) return candidate;
  }
}

export class ProgramWorkspace {
  /** By name, what each link leads to. */
  #links = new Map<string, string>();

  constructor(private readonly folder: Folder) {}

  /** Links the code's top-level entries in. Gives the workspace's own that had to be renamed for that. */
  link(): [from: string, to: string][] {
    const { workspace, program, code } = this.folder;
    this.unlink();
    this.#unlock();
    const packages = join(program, "node_modules");
    this.#links = new Map([
      ...(existsSync(packages) ? [["node_modules", packages] as const] : []),
      ...(attempt(() => readdirSync(code)) ?? []).map((name) => [name, join(code, name)] as const),
    ]);
    const renamed = [...this.#links.keys()]
      .filter((name) => isTaken(join(workspace, name)))
      .map((name): [string, string] => {
        const aside = firstName(name, (each) => !this.#links.has(each) && !isTaken(join(workspace, each)));
        renameSync(join(workspace, name), join(workspace, aside));
        return [name, aside];
      });
    this.#unnoticed(() => this.#links.forEach((target, name) => void symlinkSync(target, join(workspace, name))));
    return renamed;
  }

  /** Before a snapshot. What the program has put in a link's place stays. */
  unlink(): void {
    if (this.#links.size > 0) this.#unlock();
    this.#unnoticed(() => {
      for (const [name, target] of this.#links) {
        const path = join(this.folder.workspace, name);
        if (attempt(() => readlinkSync(path)) === target) unlinkSync(path);
      }
    });
    this.#links.clear();
  }

  /** Gives its path from the workspace. It replaces no other file. */
  attach({ name, base64 }: AttachedFile): string {
    const { workspace } = this.folder;
    const bytes = Buffer.from(base64, "base64");
    const holder = firstName(ATTACHMENTS, (each) => {
      return lstatSync(join(workspace, each), { throwIfNoEntry: false })?.isDirectory() ?? true;
    });
    const placeOf = (each: string): string => join(workspace, holder, each);
    const isSame = (each: string): boolean =>
      lstatSync(placeOf(each)).isFile() && readFileSync(placeOf(each)).equals(bytes);
    mkdirSync(join(workspace, holder), { recursive: true });
    const plain = name.replace(/[/\\\p{Cc}]/gu, "_").replace(/^\.*$/, "file");
    const free = firstName(plain, (each) => !isTaken(placeOf(each)) || isSame(each));
    if (!isTaken(placeOf(free))) writeFileSync(placeOf(free), bytes);
    return `${holder}/${free}`;
  }

  /** A program may make its workspace read-only. The links and the next message's files still have to go in and out. */
  #unlock(): void {
    const { workspace } = this.folder;
    const stats = lstatSync(workspace, { throwIfNoEntry: false });
    if (stats?.isDirectory() && ~stats.mode & 0o700) chmodSync(workspace, stats.mode | 0o700);
  }

  /** Keeps the workspace's own time, so that a turn which has changed nothing stores nothing. */
  #unnoticed(change: () => void): void {
    if (this.#links.size === 0) return;
    const { workspace } = this.folder;
    const seconds = secondsOf(attempt(() => mtimeOf(lstatSync(workspace))) ?? 0);
    change();
    attempt(() => lutimesSync(workspace, seconds, seconds));
  }
}
