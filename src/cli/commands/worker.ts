import type { KeyObject } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, Socket, type TcpNetConnectOpts } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { messageOf } from "../../common/errors.ts";
import { localHarnesses } from "../../harnesses/built-in.ts";
import { parsePublicKey } from "../../sandboxes/engine-key.ts";
import { Peer } from "../../sandboxes/peer.ts";
import { MAX_STRANGER_MESSAGE_BYTES, WORKER_PORT } from "../../sandboxes/protocol.ts";
import { isSecluded } from "../../sandboxes/worker/seclusion.ts";
import { Worker } from "../../sandboxes/worker/worker.ts";
import { UsageError } from "../command.ts";

export const USAGE = `Usage: harness-engine worker --listen HOST --engine-key-file PATH [--folder PATH] [--preload ID]...
                             [--check-network]

Runs harnesses for one conversation of an engine that has HARNESS_ENGINE_SANDBOX set. It reads no settings.
It listens on port ${WORKER_PORT}, and runs what the engine sends it, so run it only in a sandbox.
--engine-key-file holds the public key of the one engine that it serves, which the engine puts in a ConfigMap.
--folder holds the workspace. Give every worker the same, since workspaces move between them. A temporary one, if unset.
--preload loads the SDK of a built-in harness before it listens.
--check-network is for a pod: if it can connect to Kubernetes' API server, it serves nobody.`;

const NOT_SECLUDED =
  "This sandbox is not isolated: it can connect to the Kubernetes API server. " +
  "Have the cluster's network plugin enforce NetworkPolicy, and leave that server out of the chart's sandbox.egress.";

const OPTIONS = {
  listen: { type: "string" },
  folder: { type: "string" },
  preload: { type: "string", multiple: true },
  "check-network": { type: "boolean" },
  "engine-key-file": { type: "string" },
  /** For a child of the engine, in place of `--listen` and `--engine-key-file`. */
  descriptor: { type: "string" },
  "engine-key": { type: "string" },
  python: { type: "string" },
} as const;

async function preload(id: string): Promise<void> {
  const harnesses = localHarnesses({ warmChildren: 0 });
  const harness = harnesses.find((each) => each.id === id);
  if (!harness) throw new UsageError(`--preload: '${id}' is not one of ${harnesses.map(({ id }) => id).join(", ")}`);
  // The modules stay loaded. The harness itself is made anew, with the engine's profiles.
  await harness.load?.();
  await harness.close?.();
}

function readKey(file: string): KeyObject {
  try {
    return parsePublicKey(readFileSync(file, "utf8"));
  } catch (error) {
    throw new UsageError(`--engine-key-file: ${file} does not hold an engine's public key (${messageOf(error)})`);
  }
}

/** Kubernetes tells every pod where its API server is. */
function apiServer(): TcpNetConnectOpts {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  if (host && Number(port)) return { host, port: Number(port) };
  throw new UsageError("--check-network needs a host in KUBERNETES_SERVICE_HOST and a port in KUBERNETES_SERVICE_PORT");
}

/** Better than not to listen: the engine hears at once, and logs why. */
function refuse(socket: Socket): void {
  new Peer(socket, { hello: () => Promise.reject(new Error(NOT_SECLUDED)) }, MAX_STRANGER_MESSAGE_BYTES);
}

async function listen(worker: Worker, host: string, checksNetwork?: boolean): Promise<void> {
  const mayServe = !checksNetwork || (await isSecluded(apiServer()));
  if (!mayServe) process.stderr.write(`${NOT_SECLUDED}\n`);
  const serve = mayServe ? (socket: Socket) => void worker.serve(socket) : refuse;
  const server = createServer({ noDelay: true, keepAlive: true }, serve);
  await once(server.listen(WORKER_PORT, host), "listening");
  const stopped = Promise.race([worker.retired, once(process, "SIGTERM"), once(process, "SIGINT")]);
  process.stdout.write(`Listening on port ${WORKER_PORT}\n`);
  await stopped;
}

/** Removed however the worker exits: the OpenAI Agents SDK answers a signal with an exit of its own. */
function makeHome(): string {
  const home = mkdtempSync(join(tmpdir(), "harness-engine-worker-"));
  process.on("exit", () => rmSync(home, { recursive: true, force: true }));
  return home;
}

export async function run(args: string[]): Promise<number> {
  const { values } = parseArgs({ args, options: OPTIONS });
  const { "engine-key": key, "engine-key-file": keyFile = "" } = values;
  if (!values.listen === !values.descriptor || !key === !keyFile) throw new UsageError(USAGE);
  // The file is read for each connection, since it changes with the engine's secret.
  const engineKey = (): KeyObject => (key ? parsePublicKey(key) : readKey(keyFile));
  // A worker that could serve nobody stops now.
  engineKey();

  // A child is started in a folder of its own, which the engine removes.
  const home = values.folder ? resolve(values.folder) : values.listen ? makeHome() : process.cwd();
  mkdirSync(home, { recursive: true });
  // SDKs look for a home, and the sandbox's user has none.
  Object.assign(process.env, { HOME: home, TMPDIR: home });
  for (const id of values.preload ?? []) await preload(id);
  const worker = new Worker(home, engineKey, values.python);
  if (values.listen) await listen(worker, values.listen, values["check-network"]);
  else await worker.serve(new Socket({ fd: Number(values.descriptor) }));
  await worker.close();
  // Whatever an adapter has left running must not keep the worker alive.
  process.exit(0);
}
