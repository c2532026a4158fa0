// The life of a serving process, from opening the store to handing its runs over.
import type { AddressInfo } from "node:net";
import { setGlobalDispatcher } from "undici";
import { createServer } from "./api/server.ts";
import { createLog } from "./common/log.ts";
import type { ModelGateway } from "./domain/model.ts";
import { createEngine, type Engine } from "./engine.ts";
import { addRoutes } from "./engine-routes.ts";
import type { EngineSettings } from "./engine-settings.ts";
import { authoritiesOf } from "./network/authorities.ts";
import { createDispatcher } from "./network/outbound.ts";
import { secretsOf } from "./settings/secrets.ts";
import { openStore } from "./store/open-store.ts";

/** Time for the last answers to leave, even when shutdown waits for nothing else. */
const FLUSH_MILLISECONDS = 200;

export interface Service {
  engine: Engine;
  port: number;
  stop(): Promise<void>;
}

/** What `dev` and the conformance kit change of an engine. */
export interface Substitutions {
  models?: ModelGateway;
  /** Takes the log's lines in the place of standard output. */
  logTo?: { write(line: string): void };
  /** Called before any run starts, with what is wrong with each of the operator's modules. */
  prepare?(engine: Engine, moduleFaults: string[]): void;
}

export async function startService(
  settings: EngineSettings,
  { models, logTo, prepare }: Substitutions = {},
): Promise<Service> {
  const log = createLog(settings.LOG_LEVEL, secretsOf(settings), logTo);
  const { secureContext, faults } = authoritiesOf(settings);
  for (const fault of faults) log.warn(fault);
  // The operator's harness modules, and the SDKs in them, call the global `fetch`.
  if (secureContext || settings.HTTPS_PROXY || settings.HTTP_PROXY) setGlobalDispatcher(createDispatcher(settings));
  const store = await openStore(settings, { log });
  const engine = createEngine(settings, store, log, models);
  const app = await createServer(engine);
  await addRoutes(app, engine);

  async function stop(): Promise<void> {
    const deadline = Date.now() + settings.HARNESS_ENGINE_DRAIN_SECONDS * 1000;
    await Promise.all([
      engine.triggers.stop(),
      engine.evaluating.runner.stop(),
      engine.replica.stop(settings.HARNESS_ENGINE_DRAIN_SECONDS),
    ]);
    // Open streams go on with events from the replica that took their run over. With SQLite there is no such replica.
    const patience = store.exclusive ? 0 : deadline - Date.now();
    await app.requests.drained(Math.max(patience, FLUSH_MILLISECONDS));
    app.streams.close();
    await app.close();
    await engine.close();
    await store.close();
  }

  try {
    await engine.observability.start(settings, log);
    const moduleFaults = await engine.harnesses.addModules();
    prepare?.(engine, moduleFaults);
    await engine.harnesses.prepare();
    engine.spend.start();
    await engine.replica.start();
    engine.triggers.start();
    await engine.evaluating.runner.start();
    engine.notifications.start();
    await app.listen({ host: settings.HOST, port: settings.PORT, backlog: 4096 });
  } catch (error) {
    await stop();
    throw error;
  }
  return { engine, port: (app.server.address() as AddressInfo).port, stop };
}
