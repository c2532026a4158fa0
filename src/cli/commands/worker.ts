import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer, Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { localHarnesses } from "../../harnesses/built-in.ts";
import { WORKER_PORT } from "../../sandboxes/protocol.ts";
import { rehearse } from "../../sandboxes/worker/rehearsal.ts";
import { Worker } from "../../sandboxes/worker/worker.ts";
import { UsageError } from "../command.ts";

export const USAGE = `Usage: harness-engine worker --listen HOST [--preload ID]...

Runs harnesses for one conversation of an engine that has HARNESS_ENGINE_SANDBOX set. It reads no settings.
It gives a shell to the first who connects to port ${WORKER_PORT}, so run it only in a sandbox that nothing else can reach.
--preload loads the SDK of a built-in harness before it listens.`;

const OPTIONS = {
  listen: { type: "string" },
  preload: { type: "string", multiple: true },
  /** For a child of the engine, in place of `--listen`. */
  descriptor: { type: "string" },
} as const;

async function preload(id: string): Promise<void> {
  const harnesses = localHarnesses({ warmChildren: 0 });
  const harness = harnesses.find((each) => each.id === id);
  if (!harness) throw new UsageError(`--preload: '${id}' is not one of ${harnesses.map(({ id }) => id).join(", ")}`);
  // The modules stay loaded. The harness itself is made anew, with the engine's profiles.
  await harness.load?.();
  await rehearse(harness);
  await harness.close?.();
}

async function listen(worker: Worker, host: string): Promise<void> {
  const server = createServer({ noDelay: true, keepAlive: true }, (socket) => void worker.serve(socket));
  await once(server.listen(WORKER_PORT, host), "listening");
  process.stdout.write(`Listening on port ${WORKER_PORT}\n`);
  await Promise.race([worker.retired, once(process, "SIGTERM"), once(process, "SIGINT")]);
}

export async function run(args: string[]): Promise<number> {
  const { values } = parseArgs({ args, options: OPTIONS });
  if (!values.listen === !values.descriptor) throw new UsageError(USAGE);

  // A child is started in a folder of its own, which the engine removes.
  const home = values.listen ? await mkdtemp(join(tmpdir(), "harness-engine-worker-")) : process.cwd();
  // SDKs look for a home, and the sandbox's user has none.
  Object.assign(process.env, { HOME: home, TMPDIR: home });
  for (const id of values.preload ?? []) await preload(id);
  const worker = new Worker(home);
  if (values.listen) await listen(worker, values.listen);
  else await worker.serve(new Socket({ fd: Number(values.descriptor) }));
  await worker.close();
  if (values.listen) await rm(home, { recursive: true, force: true });
  // Whatever an adapter has left running must not keep the worker alive.
  process.exit(0);
}
