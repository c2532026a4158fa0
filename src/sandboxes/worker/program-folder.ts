// The worker's folder for a program: its code, and what its setup has installed.
//
//   code/          the uploaded folder, with whatever the setup wrote there
//   python/        a virtual environment, which is where `pip install` puts packages
//   home/          the setup's $HOME
//   node_modules/  of a setup that saw only the lists of packages. Node.js looks for it above the code

import { execFile } from "node:child_process";
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  symlinkSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { removeTreeSync } from "../../common/remove-tree.ts";
import type { Platform, SetupRequest } from "../programs/protocol.ts";
import type { Root } from "../snapshots/format.ts";
import { attempt } from "./attempt.ts";
import type { Folder } from "./folder.ts";
import type { Python } from "./python.ts";

const run = promisify(execFile);

interface Report {
  header: { glibcVersionRuntime?: string };
}

export class ProgramFolder {
  constructor(
    private readonly folder: Folder,
    private readonly python: Python,
  ) {}

  async platform(): Promise<Platform> {
    const { header } = Object.assign(process.report, { excludeNetwork: true }).getReport() as Report;
    const system = [process.platform, process.arch, header.glibcVersionRuntime].join(" ").trim();
    return { system, node: process.version, ...(await this.python.describe()) };
  }

  /** Before a restore, which could not write to what `seal` has closed, and must not write through a link. */
  open(): void {
    const { program, code } = this.folder;
    attempt(() => chmodSync(program, 0o755));
    if (attempt(() => lstatSync(code))?.isSymbolicLink()) removeTreeSync(code);
    attempt(() => chmodSync(code, 0o755));
  }

  /** For where there is no read-only mount. It stops mistakes: the program's user could undo it. */
  async seal(root: Root): Promise<void> {
    await run("/bin/chmod", ["-R", "a-w", `${root === "code" ? this.folder.code : this.folder.program}/`]);
  }

  async beginSetup({ only }: SetupRequest): Promise<void> {
    const { folder } = this;
    folder.prepare();
    for (const name of only ? readdirSync(folder.code) : [])
      if (!only?.includes(name)) removeTreeSync(join(folder.code, name));
    mkdirSync(this.#place("home"));
    await this.python.makeEnvironment(this.#place("python"));
  }

  endSetup({ only }: SetupRequest): void {
    const packages = join(this.folder.code, "node_modules");
    if (only && existsSync(packages)) renameSync(packages, this.#place("node_modules"));
  }

  /** What a launch adds to the shell's `PATH` and other variables, and the folder that it starts in. */
  surroundings(role: "program" | "setup", path: string): { cwd: string; env: Record<string, string> } {
    const { workspace, scratch } = this.folder;
    const installed = [
      "code/.venv/bin",
      "python/bin",
      "code/node_modules/.bin",
      "node_modules/.bin",
      "home/.local/bin",
    ];
    const PATH = [...installed.map((each) => this.#place(each)), this.#interpreters(), path].join(":");
    // `uv run` would try to install again, where nothing can be written.
    if (role === "program") return { cwd: workspace, env: { PATH, UV_NO_SYNC: "1" } };
    const env = {
      PATH,
      HOME: this.#place("home"),
      npm_config_prefix: this.#place("home/.local"),
      // Downloads would double the size of the result.
      npm_config_cache: join(scratch, "npm"),
      UV_CACHE_DIR: join(scratch, "uv"),
      PIP_NO_CACHE_DIR: "1",
      PIP_DISABLE_PIP_VERSION_CHECK: "1",
      // These are requests to the registry that install nothing, and an audit is a POST.
      npm_config_audit: "false",
      npm_config_update_notifier: "false",
      // A program cannot write its bytecode later, and would compile every module at every start.
      UV_COMPILE_BYTECODE: "1",
    };
    return { cwd: this.#place("code"), env };
  }

  /** A folder of links. Debian has no `python`, and the system's `node` may be older than the engine's. */
  #interpreters(): string {
    const besideNode = (name: string): string => join(dirname(process.execPath), name);
    const { executable: python } = this.python;
    const targets = { python, python3: python, node: process.execPath, npm: besideNode("npm"), npx: besideNode("npx") };
    const bin = join(this.folder.base, "bin");
    attempt(() => mkdirSync(bin));
    for (const [name, target] of Object.entries(targets)) {
      if (target && existsSync(target)) attempt(() => symlinkSync(target, join(bin, name)));
    }
    return bin;
  }

  /** Without isolation the folder is a link, and what a setup installs must not hold this worker's own path. */
  #place(path: string): string {
    const { program } = this.folder;
    return join(attempt(() => realpathSync(program)) ?? program, path);
  }
}
