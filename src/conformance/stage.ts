// A whole engine on a throwaway store, with the harness under test, a scripted model and real tools.
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { JsonObject } from "../domain/messages.ts";
import type { ModelGateway } from "../domain/model.ts";
import type { Engine } from "../engine.ts";
import { type EngineSettings, parseEngineSettings } from "../engine-settings.ts";
import { defineHarness, type HarnessTurn } from "../harnesses/contract.ts";
import type { InstalledHarness } from "../harnesses/installed.ts";
import { type Service, startService } from "../service.ts";
import { harnessSettings } from "../settings/harnesses.ts";
import { sandboxSettings } from "../settings/sandboxes.ts";
import type { Environment } from "../settings/settings.ts";
import { MANNERS, type Manner } from "./manners.ts";
import { providerOf } from "./provider.ts";
import { ScriptedModel } from "./scripted-model.ts";
import type { Surroundings } from "./surroundings.ts";

/** What would keep a harness from being tried. */
const RESTRICTIONS = /_(ENABLED_HARNESSES|DISABLED_HARNESSES|HARNESS_LIMITS|CERTIFICATIONS)$/;

export const PROVIDER_KEY = "the-key-of-the-kits-provider";

/** The least that a harness can be. It is the other side where a case needs two. */
export const PEER = defineHarness({
  id: "conformance_peer",
  displayName: "Conformance peer",
  description: "A bare loop.",
  version: "1",
  async drive(turn) {
    while ((await turn.callModel({ system: turn.system })).calls);
  },
});

export interface Trial {
  id: string;
  /** Only the settings of harnesses and sandboxes are read from it, so that a trial can touch nothing of a deployment. */
  environment: Environment;
  /** For a harness that calls a model of its own: the model behind a stand-in for its provider. */
  model?: ScriptedModel;
  /** How long to wait for anything. */
  patienceSeconds?: number;
}

export class Stage {
  readonly model: ScriptedModel;
  /** Present for a coding harness. */
  readonly manner: Manner | undefined;
  /** Every turn that the harness was given, and whether `drive` has let go of it. */
  readonly turns: { turn: HarnessTurn; isOver: boolean }[] = [];
  /** What `drive` threw of its own accord. A client is never told, but the harness's author must be. */
  readonly thrown: unknown[] = [];

  readonly #token = randomUUID();
  readonly #folder: string;
  readonly #settings: EngineSettings;
  #service: Service | undefined;

  constructor(
    readonly trial: Trial,
    readonly surroundings: Surroundings,
  ) {
    const given = Object.entries(trial.environment).filter(
      ([name]) => (name in harnessSettings || name in sandboxSettings) && !RESTRICTIONS.test(name),
    );
    const settings = parseEngineSettings({
      ...Object.fromEntries(given),
      LOG_LEVEL: trial.environment.LOG_LEVEL ?? "silent",
      HOST: "127.0.0.1",
      PORT: "0",
      HARNESS_ENGINE_INTERNAL_TOKEN: this.#token,
      HARNESS_ENGINE_DRAIN_SECONDS: "0",
      HARNESS_ENGINE_MEMORY_SHARED_LEARNING: "true",
      USE_IMPERSONATION_TOKENS: "true",
      ENABLE_TRACING: "true",
      OTEL_EXPORTER_OTLP_ENDPOINT: surroundings.url,
      OPENAI_BASE_URL: `${surroundings.url}/v1`,
      OPENAI_API_KEY: PROVIDER_KEY,
      ANTHROPIC_BASE_URL: surroundings.url,
      ANTHROPIC_API_KEY: PROVIDER_KEY,
      AWS_ACCESS_KEY_ID: "conformance",
      AWS_SECRET_ACCESS_KEY: "conformance",
    });
    this.#folder = mkdtempSync(join(tmpdir(), "harness-engine-conformance-"));
    this.#settings = { ...settings, HARNESS_ENGINE_DATA_DIR: this.#folder };
    this.model = trial.model ?? new ScriptedModel();
    this.manner = Object.hasOwn(MANNERS, trial.id) ? MANNERS[trial.id] : undefined;
    surroundings.provider = this.manner && providerOf(this.model, this.manner);
  }

  get engine(): Engine {
    return (this.#service as Service).engine;
  }

  /** Stops the engine, if one is running, and starts another on the same store. */
  async restart(): Promise<void> {
    await this.#stop();
    const models: ModelGateway = {
      providers: [],
      resolve: ({ provider }) => this.manner?.model ?? { provider: provider || "openai", id: "conformance-model" },
      call: this.model.call,
      limitsOf: async () => ({ contextWindow: 200_000 }),
      priceOf: async () => undefined,
      readsFile: () => true,
      throttledSeconds: () => 0,
      close: async () => {},
    };
    this.#service = await startService(this.#settings, {
      models,
      prepare: ({ harnesses }, moduleFaults) => {
        harnesses.add(PEER);
        const installed = harnesses.find(this.trial.id);
        if (installed) this.#watch(installed);
        else if (moduleFaults.length > 0) throw new Error(moduleFaults.join("\n"));
      },
    });
  }

  async request(method: string, path: string, body?: object, headers: Record<string, string> = {}): Promise<Response> {
    return fetch(`http://127.0.0.1:${this.#service?.port}${path}`, {
      method,
      body: JSON.stringify(body),
      headers: {
        authorization: `Bearer ${this.#token}`,
        "content-type": "application/json",
        "x-harness-engine-subject": "ada",
        ...headers,
      },
      signal: AbortSignal.timeout(this.#patienceMs),
    });
  }

  /** The `data` of a route under `/api/v1` that must succeed. */
  async api<Data = JsonObject>(...[method, path, body, headers]: Parameters<Stage["request"]>): Promise<Data> {
    const response = await this.request(method, `/api/v1${path}`, body, headers);
    const answer = (await response.json()) as { data?: Data };
    if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${JSON.stringify(answer)}`);
    return answer.data ?? (answer as Data);
  }

  async store(collection: string, document: { _id: string } & JsonObject): Promise<void> {
    await this.engine.store.collection(collection).put(document);
  }

  async until(what: string, holds: () => unknown): Promise<void> {
    const deadline = Date.now() + this.#patienceMs;
    while (!(await holds())) {
      if (Date.now() > deadline) throw new Error(`Waited in vain for ${what}`);
      await sleep(this.manner ? 50 : 10);
    }
  }

  async close(): Promise<void> {
    await this.#stop();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  get #patienceMs(): number {
    return (this.trial.patienceSeconds ?? (this.manner ? 120 : 30)) * 1000;
  }

  async #stop(): Promise<void> {
    const service = this.#service;
    this.#service = undefined;
    await service?.stop();
  }

  #watch(installed: InstalledHarness): void {
    const drive = installed.drive.bind(installed);
    installed.drive = async (turn, setting) => {
      const watched = { turn, isOver: false };
      this.turns.push(watched);
      try {
        await drive(turn, setting);
      } catch (error) {
        if (!turn.signal.aborted) this.thrown.push(error);
        throw error;
      } finally {
        watched.isOver = true;
      }
    };
  }
}
