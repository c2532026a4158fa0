import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { cached } from "../support/programs.mjs";

const CHECKOUT = join(import.meta.dirname, "../..");

/** Takes a commit from git's history, and builds it with its own lock file. Gives its folder, which is kept for reuse. */
export function buildRelease(commit: string): string {
  const found = spawnSync("git", ["rev-parse", "--verify", `${commit}^{commit}`], { cwd: CHECKOUT, encoding: "utf8" });
  if (found.status !== 0) {
    throw new Error(`This clone lacks the release ${commit}. If it is shallow, run: git fetch --unshallow`);
  }
  return cached(`release-${found.stdout.trim()}`, (folder) => {
    mkdirSync(folder);
    const run = (program: string, ...given: string[]) =>
      execFileSync(program, given, { cwd: folder, stdio: "inherit" });
    run("git", "-C", CHECKOUT, "archive", "--output", join(folder, "source.tar"), commit);
    run("tar", "-xf", "source.tar");
    run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error");
    run("node_modules/.bin/tsc", "--build", "src");
    return true;
  });
}
