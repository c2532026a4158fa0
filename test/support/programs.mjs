// Finds the real programs that tests run, and fetches from conda-forge what is missing.
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";

/** By folder in the cache. A new version takes a new folder. */
const BUNDLES = {
  "mongodb-8.0": { programs: ["mongod"], packages: ["mongodb=8.0"] },
  "kubernetes-1.34": {
    programs: ["helm", "etcd", "kube-apiserver", "kubectl"],
    packages: ["kubernetes-helm=4", "etcd", "kubernetes-server=1.34", "kubernetes-client=1.34"],
  },
  "compose-5": { programs: ["docker-compose"], packages: ["docker-compose=5"] },
};

/** @type {(folder: string, programs: string[]) => boolean} */
const holds = (folder, programs) => programs.every((program) => existsSync(join(folder, program)));

/** @type {(program: string) => string | undefined} */
export function onPath(program) {
  const folder = process.env.PATH?.split(delimiter).find((candidate) => holds(candidate, [program]));
  return folder && join(folder, program);
}

/**
 * Programs that have to agree on a version come from `PATH` together, or not at all.
 * @type {(program: string) => string | undefined}
 */
export function findProgram(program) {
  const [name, { programs, packages }] = Object.entries(BUNDLES).find(([, each]) => each.programs.includes(program));
  if (programs.every(onPath)) return onPath(program);

  const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "harness-engine");
  const bin = join(cache, name, "bin");
  if (!holds(bin, programs)) {
    mkdirSync(cache, { recursive: true });
    install(packages, join(cache, name));
  }
  return holds(bin, programs) ? join(bin, program) : undefined;
}

/**
 * Test files load in parallel: each installs apart, and the first to finish publishes its copy with a link.
 * @type {(packages: string[], destination: string) => void}
 */
function install(packages, destination) {
  const prefix = `${destination}-${randomUUID()}`;
  try {
    if (createCondaEnvironment(prefix, packages)) symlinkSync(prefix, destination);
  } catch {
    rmSync(prefix, { recursive: true, force: true });
  }
}

/** @type {(prefix: string, packages: string[]) => boolean} */
export function createCondaEnvironment(prefix, packages) {
  const options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix", prefix];
  return spawnSync("micromamba", ["create", ...options, ...packages], { stdio: ["ignore", "ignore", 2] }).status === 0;
}
