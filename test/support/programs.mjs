// Finds the real programs that tests run, and fetches from conda-forge what is missing.
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";

/** Where tests and benchmarks keep what they download or build. */
const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "harness-engine");

/** By folder in the cache. A new version takes a new folder. */
const BUNDLES = {
  "mongodb-8.0": { programs: ["mongod"], packages: ["mongodb=8.0"] },
  "kubernetes-1.34": {
    programs: ["helm", "etcd", "kube-apiserver", "kubectl"],
    packages: ["kubernetes-helm=4", "etcd", "kubernetes-server=1.34", "kubernetes-client=1.34"],
  },
  "compose-5": { programs: ["docker-compose"], packages: ["docker-compose=5"] },
  "llama.cpp-9222": { programs: ["llama-server"], packages: ["llama.cpp=9222=cpu*"] },
  "seaweedfs-4.18": { programs: ["weed"], packages: ["seaweedfs=4.18"] },
  "go-1.26": { programs: ["go"], packages: ["go-nocgo=1.26"] },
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
  const folder = cached(name, (prefix) => createCondaEnvironment(prefix, packages));
  return folder && join(folder, "bin", program);
}

/**
 * The cache's folder of this name, which `fill` makes the first time. Undefined if that fails.
 * Test files load in parallel: each fills a folder apart, and the first to finish publishes its own with a link.
 * @type {(name: string, fill: (folder: string) => boolean) => string | undefined}
 */
export function cached(name, fill) {
  const published = join(CACHE, name);
  if (existsSync(published)) return published;

  mkdirSync(CACHE, { recursive: true });
  const own = `${published}-${randomUUID()}`;
  const discard = () => rmSync(own, { recursive: true, force: true });
  try {
    if (fill(own)) symlinkSync(own, published);
    else discard();
  } catch (error) {
    discard();
    if (error.code !== "EEXIST") throw error;
  }
  return existsSync(published) ? published : undefined;
}

/**
 * Runs a step of an installation, and shows only its complaints.
 * @type {(command: string, parameters: string[], env?: Record<string, string>) => boolean}
 */
export function succeeds(command, parameters, env = {}) {
  return (
    spawnSync(command, parameters, { stdio: ["ignore", "ignore", 2], env: { ...process.env, ...env } }).status === 0
  );
}

/** @type {(prefix: string, packages: string[]) => boolean} */
export function createCondaEnvironment(prefix, packages) {
  const options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix", prefix];
  return succeeds("micromamba", ["create", ...options, ...packages]);
}
