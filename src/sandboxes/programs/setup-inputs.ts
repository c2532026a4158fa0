// Recognizes a setup that only installs published packages. It is given just the files that list them, so its result
// cannot depend on any other, and an edit to the code does not run it again. Whatever is in doubt gets the whole folder.
import { parse } from "jsonc-parser";
import type { CodeFiles } from "./code-files.ts";

const PIP = /^(?:python3? -m )?pip3? install (.+)$/;
const PIP_FLAG = /^(-q+|--quiet|-U|--upgrade|--no-cache-dir|--no-deps|--require-hashes|--prefer-binary)$/;
const NPM = /^npm ci( (--omit[= ]dev|--no-audit|--no-fund|--ignore-scripts|--silent|--quiet))*$/;
const PACKAGE = /^[a-z\d][\w.-]*(==[\w.]+)?$/i;
/** A name, with any extras, versions and markers, or a line that holds nothing but a hash or an index. */
const REQUIREMENT = /^([a-z\d][^/\\@$]*|--hash=\S+|(-i|--index-url|--extra-index-url)[ =]https?:\S+|)\s*\\?$/i;
const ARCHIVE = /\.(whl|zip|tar|tgz|tbz|txz|tlz)\b/i;
/** What `npm ci` runs of the folder's own package. */
const OWN_SCRIPT = /^(pre|post)?(install|prepare|prepublish|dependencies)$/;
/** Another's script may read the project, as Prisma's does. */
const HARMLESS_SCRIPTS = /node_modules\/(esbuild|fsevents|protobufjs)$/;
const NPM_FILES = ["package.json", "package-lock.json"];
/** Each changes what `npm ci` does. */
const NPM_DOUBTS = /^(\.npmrc$|npm-shrinkwrap\.json$|binding\.gyp$|node_modules\b)/;

interface Locked {
  resolved?: unknown;
  hasInstallScript?: unknown;
}

function textOf(files: CodeFiles, path: string): string | undefined {
  const file = files.get(path);
  return file && "bytes" in file && !path.includes("/") ? file.bytes.toString() : undefined;
}

function pipInputs(words: string[], files: CodeFiles): string[] | undefined {
  const lists = words.filter((_word, at) => words[at - 1] === "-r");
  const isPublished = (line: string): boolean => REQUIREMENT.test(line) && !ARCHIVE.test(line);
  const listsPackages = (path: string): boolean | undefined =>
    textOf(files, path)
      ?.split("\n")
      .every((line) => isPublished(line.replace(/(^|\s)#.*/s, "").trim()));
  const isPlain = (word: string): boolean =>
    word === "-r" || PIP_FLAG.test(word) || (PACKAGE.test(word) && !ARCHIVE.test(word));
  return words.every(isPlain) && lists.every(listsPackages) ? lists : undefined;
}

function npmInputs(command: string, files: CodeFiles): string[] | undefined {
  const [manifest, lock] = NPM_FILES.map((path) => parse(textOf(files, path) ?? ""));
  if (!manifest || !lock?.packages || manifest.workspaces) return undefined;
  if ([...files.keys()].some((path) => NPM_DOUBTS.test(path))) return undefined;
  const runsScripts = !command.includes("--ignore-scripts");
  if (runsScripts && Object.keys(manifest.scripts ?? {}).some((name) => OWN_SCRIPT.test(name))) return undefined;
  const isPublished = ([path, locked]: [string, Locked | null]): boolean =>
    path === "" ||
    (/^https?:/.test(String(locked?.resolved ?? "https:")) &&
      !(runsScripts && locked?.hasInstallScript && !HARMLESS_SCRIPTS.test(path)));
  return Object.entries<Locked | null>(lock.packages).every(isPublished) ? NPM_FILES : undefined;
}

/** The files that the command needs, or undefined if it may need any. */
export function setupInputs(setup: string, files: CodeFiles): string[] | undefined {
  const inputs = setup
    .trim()
    .split("&&")
    .map((part) => {
      const command = part.replace(/ +/g, " ").trim();
      if (NPM.test(command)) return npmInputs(command, files);
      const words = PIP.exec(command)?.[1]?.split(" ");
      return words && pipInputs(words, files);
    });
  return inputs.every((each) => each !== undefined) ? [...new Set(inputs.flat())] : undefined;
}
