// Installs dependencies when they are missing or older than the lock file, so a fresh clone needs no set-up step.
import { spawnSync } from "node:child_process";
import { changedAt } from "./changed-at.mjs";

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  // No dependency needs its install script, and skipping them means that no compiler is needed either.
  const command = "npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error";
  process.exitCode = spawnSync(command, { stdio: "inherit", shell: true }).status ?? 1;
}
