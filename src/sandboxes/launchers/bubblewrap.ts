// What a worker sees of this machine: the system's programs and the engine's code, read-only, and no network.

import { existsSync, lstatSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, delimiter, dirname, join, normalize } from "node:path";
import { packagePath } from "../../common/package-path.ts";
import type { SandboxProfile } from "../../settings/sandboxes.ts";
import type { Mounts } from "./launcher.ts";

const NOBODY = "65534";
/** The same in every worker, pods included: virtual environments and sessions hold absolute paths. */
const FOLDER = "/sandbox";

interface Report {
  sharedObjects: string[];
}

/** Not all of `/usr`, `/etc` or the engine's folder: deployments keep their data and their `.env` in those. */
const SYSTEM = [
  ...["", "/usr", "/usr/local"].flatMap((root) =>
    ["bin", "sbin", "lib", "lib64", "libexec", "include", "share"].map((folder) => `${root}/${folder}`),
  ),
  "/etc/alternatives",
  "/etc/ld.so.cache",
];

export function findBubblewrap(setting: string | undefined): string | undefined {
  if (setting) return setting === "off" ? undefined : setting;
  const folders = [...(process.env.PATH?.split(delimiter) ?? []), "/usr/bin"];
  return folders.map((folder) => join(folder, "bwrap")).find((path) => existsSync(path));
}

let libraries: string[] | undefined;

/** A Node.js from conda, Homebrew or Nix is linked to libraries of its own. */
function nodeLibraries(): string[] {
  libraries ??= (Object.assign(process.report, { excludeNetwork: true }).getReport() as Report).sharedObjects
    .map((path) => normalize(path))
    .filter((path) => !path.endsWith(".node") && !SYSTEM.some((folder) => path.startsWith(`${folder}/`)));
  return libraries;
}

function packageFolders(file: string): string[] {
  const searched = createRequire(file).resolve.paths("any") ?? [];
  return searched.filter((folder) => basename(folder) === "node_modules");
}

/** The nearest one says whether a `.js` file is a module. */
function manifestOf(file: string): string[] {
  const nearest = packageFolders(file).map((folder) => join(dirname(folder), "package.json"));
  return nearest.filter((path) => existsSync(path)).slice(0, 1);
}

/** The npm of a Node.js that is not the system's, as with nvm. Its commands are links that must stay links. */
function npmArguments(): string[] {
  const bin = dirname(process.execPath);
  const npm = join(bin, "../lib/node_modules/npm");
  if (SYSTEM.includes(bin) || !existsSync(npm)) return [];
  const links = ["npm", "npx"].flatMap((name) => ["--symlink", join(npm, `bin/${name}-cli.js`), join(bin, name)]);
  return ["--ro-bind", npm, npm, ...links];
}

function mountArguments({ program, code, isWritable }: Mounts): string[] {
  // A setup wrote `program`, and a link there would choose where the code is mounted.
  if (program && code && !lstatSync(join(program, "code")).isDirectory())
    throw new Error("The setup left no folder for the code");
  const bind = isWritable ? "--bind" : "--ro-bind";
  return [
    ...(program ? [bind, program, `${FOLDER}/program`] : []),
    ...(code ? [bind, code, `${FOLDER}/program/code`] : []),
  ];
}

/** `files` are modules that the worker will import. The command to run goes after these arguments. */
export function bubblewrapArguments(profile: SandboxProfile, files: readonly string[], mounts: Mounts = {}): string[] {
  const code = [packagePath("dist"), ...files].flatMap((path) => [path, ...manifestOf(path), ...packageFolders(path)]);
  const wanted = [...SYSTEM, process.execPath, ...nodeLibraries(), ...code, ...profile.read_only_paths].filter((path) =>
    existsSync(path),
  );
  // Node.js loads a linked package from where it really is.
  const visible = new Set(wanted.flatMap((path) => [path, realpathSync(path)]));
  return [
    ...["--unshare-all", "--unshare-user", "--disable-userns", "--uid", NOBODY, "--gid", NOBODY, "--cap-drop", "ALL"],
    ...["--die-with-parent", "--new-session", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"],
    ...["--size", String(profile.disk_mb * 1024 * 1024), "--tmpfs", FOLDER],
    // A link, so that one limit covers all that can be written.
    ...["--dir", `${FOLDER}/tmp`, "--symlink", `.${FOLDER}/tmp`, "/tmp"],
    ...mountArguments(mounts),
    ...npmArguments(),
    ...[...visible].flatMap((path) => ["--ro-bind", path, path]),
    ...["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", FOLDER, "--"],
  ];
}
