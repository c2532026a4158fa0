// Finds the Python of someone who runs `dev`. It may be pyenv's, uv's or conda's, and so lie in their home folder.
import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

export interface HostPython {
  executable: string;
  /** What a sandbox has to see for it to run. */
  paths: string[];
}

/** Past any shim and any virtual environment. */
const QUESTION = "import os, sys; print(os.path.realpath(sys.executable)); print(os.path.realpath(sys.base_prefix))";

export async function findPython(): Promise<HostPython | undefined> {
  const answer = await promisify(execFile)("python3", ["-I", "-c", QUESTION], { timeout: 10_000 }).catch(() => {});
  const [executable, prefix] = answer?.stdout.split("\n") ?? [];
  if (!executable || !prefix || join(homedir(), "/").startsWith(join(prefix, "/"))) return undefined;
  // Not all of the prefix: conda keeps its settings there, with their tokens.
  return { executable, paths: [executable, ...["lib", "lib64", "include"].map((name) => join(prefix, name))] };
}
