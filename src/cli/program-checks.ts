// What `doctor` says of programs: whether they can run, where, and on what.
import { messageOf } from "../common/errors.ts";
import type { Log } from "../common/log.ts";
import { PROGRAM } from "../domain/program.ts";
import type { SandboxMode } from "../harnesses/placement.ts";
import { askPlatform } from "../sandboxes/programs/program-workers.ts";
import { Sandboxes } from "../sandboxes/sandboxes.ts";
import { type Check, check } from "../services/system/checks.ts";
import type { Settings } from "../settings/settings.ts";

const PLACES: Record<SandboxMode, string> = {
  sandbox_pod: "in pods",
  sandbox_process: "in bubblewrap",
  child_process: "with their files and network not confined, as there is no bubblewrap",
};
const ISOLATE = "Set HARNESS_ENGINE_SANDBOX to kubernetes, or to process with bubblewrap installed.";

/** It starts one sandbox. */
export async function checkPrograms(settings: Settings, log: Log): Promise<Check> {
  const isDev = !settings.HARNESS_ENGINE_SANDBOX && !settings.MONGODB_URI;
  const sandboxes = isDev || settings.HARNESS_ENGINE_SANDBOX ? new Sandboxes({ ...settings, isDev }, log) : undefined;
  try {
    const placement = sandboxes?.placeProcesses(PROGRAM);
    if (!sandboxes || !placement) return check("harness", "warn", "Programs cannot run: they need a sandbox.", ISOLATE);
    await placement.check();
    const { node, python, hasPip } = await sandboxes.withUnbound(placement, {}, askPlatform);
    const withPython = python ? `Python ${python}${hasPip ? "" : ", which has no pip"}` : "no Python";
    const where = `${isDev ? "under `dev` " : ""}${PLACES[placement.mode]}`;
    return check("harness", "ok", `Programs run ${where}, on Node.js ${node} and ${withPython}.`);
  } catch (error) {
    const why = messageOf((error as Error).cause ?? error)
      .trim()
      .split("\n")
      .at(-1);
    const fix = "Bubblewrap needs unprivileged user namespaces, and pods need the chart's sandbox values.";
    return check("harness", "warn", `Programs cannot run, as no sandbox starts: ${why}`, fix);
  } finally {
    await sandboxes?.close();
  }
}
