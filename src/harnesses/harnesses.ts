import { EngineError, messageOf } from "../common/errors.ts";
import { digest } from "../common/hash.ts";
import type { Log } from "../common/log.ts";
import { type Agent, DEFAULT_HARNESS } from "../domain/agent.ts";
import type { ModelChoice, ModelGateway } from "../domain/model.ts";
import { type Settings, SettingsError } from "../settings/settings.ts";
import { builtInHarnesses } from "./built-in.ts";
import type { Catalog } from "./catalog.ts";
import { type Pass, passOf, readPasses, SHIPPED_PASSES } from "./certification.ts";
import { type CodingHarness, codingHarnesses } from "./coding-harnesses.ts";
import { CONTRACT_VERSION, type Harness, type HarnessOutline, PROGRAM } from "./contract.ts";
import { InstalledHarness } from "./installed.ts";
import { importHarness, resolveModule } from "./modules.ts";
import { NATIVE_HARNESS } from "./native/harness.ts";
import type { Placement, Placer } from "./placement.ts";
import { programHarness } from "./program/harness.ts";

const MODULE_RETRY_MS = 30_000;
/** A harness that limits itself has few places, so some are kept for other callers. */
const SCARCE_CALLER_SHARE = 0.75;

/** The harnesses that this engine knows, whether or not they can run. Each SDK is loaded on first use. */
export class Harnesses {
  readonly #installed = new Map<string, InstalledHarness>();
  readonly #passes: Pass[];
  readonly #moduleFaults = new Map<string, string>();
  #isClosed = false;

  constructor(
    private readonly settings: Settings,
    private readonly log: Log,
    /** Absent until an operator sets up sandboxes. */
    private readonly placer?: Placer,
  ) {
    this.#passes = [...readPasses(SHIPPED_PASSES), ...operatorPasses(settings.HARNESS_ENGINE_CERTIFICATIONS)];
    for (const harness of builtInHarnesses(settings)) {
      this.add(harness, import.meta.url, harness.providerManaged ? undefined : placer?.placeBuiltIn(harness));
    }
    this.add(programHarness(), import.meta.url, placer?.placeProcesses(PROGRAM));
    for (const coding of codingHarnesses(settings)) {
      const placement = placer?.placeProcesses(coding.outline.id);
      // Its commands need no approval, which is safe only where they can reach nothing.
      this.add(coding.outline, coding.importer, placement?.isIsolated ? placement : undefined, coding);
    }
  }

  /** Adds the operator's modules. One that is broken costs only itself. Resolves to what is wrong with each. */
  async addModules(): Promise<string[]> {
    const names = this.settings.HARNESS_ENGINE_HARNESS_MODULES;
    this.placer?.refuseUnknownNames([...this.#installed.keys(), ...names]);
    for (const name of names) await this.#addModule(name);
    if (this.#moduleFaults.size === 0) this.#refuseUnknownNames();
    return this.moduleFaults;
  }

  /** What is wrong with each module that has given no harness so far. */
  get moduleFaults(): string[] {
    return [...this.#moduleFaults].map(([name, fault]) => `${name}: ${fault}`);
  }

  /** `importer` is the module from which its packages are looked for. */
  add(
    harness: Harness | HarnessOutline,
    importer = import.meta.url,
    placement?: Placement,
    coding?: CodingHarness,
  ): void {
    const { id } = harness;
    const { settings } = this;
    if (this.#installed.has(id)) throw new Error(`There is already a harness '${id}'`);
    const isAllowed = settings.HARNESS_ENGINE_ENABLED_HARNESSES?.includes(id) ?? true;
    const limit =
      settings.HARNESS_ENGINE_HARNESS_LIMITS[id] ?? harness.defaultLimit ?? settings.AGENT_RUNTIME_MAX_CACHE_SIZE;
    const installation = {
      enabled: isAllowed && !settings.HARNESS_ENGINE_DISABLED_HARNESSES.includes(id),
      limit: Math.min(limit, placement?.maxWorkers ?? limit),
      callerShare: placement?.callerShare ?? (harness.defaultLimit ? SCARCE_CALLER_SHARE : 1),
      placement,
      coding,
      commands:
        settings.HARNESS_ENGINE_SANDBOX || harness.providerManaged || coding
          ? undefined
          : this.placer?.placeProcesses(id),
      pass: passOf(harness, importer),
      recorded: this.#passes.filter((pass) => pass.harness === id),
    };
    this.#installed.set(id, new InstalledHarness(harness, installation, this.log));
  }

  find(id: string): InstalledHarness | undefined {
    return this.#installed.get(id);
  }

  get(id: string): InstalledHarness {
    const installed = this.find(id);
    if (!installed) throw new EngineError(503, `Unknown harness '${id}'`, { code: "harness_unknown" });
    return installed;
  }

  /** Refuses with `harness_unknown`, `harness_disabled`, `harness_contract_incompatible` or `harness_unavailable`. */
  async require(id: string): Promise<HarnessOutline> {
    return this.get(id).require();
  }

  /** The one harness that bears on readiness: the default, or `native` where the operator has turned that off. */
  get essential(): InstalledHarness {
    const [usual, native] = [this.get(DEFAULT_HARNESS), this.get(NATIVE_HARNESS)];
    return usual.installation.enabled || !native.installation.enabled ? usual : native;
  }

  /** Starts spare workers, if there are sandboxes. They hold no SDK until a conversation needs one. */
  async prepare(): Promise<void> {
    // The catalog and the log report a harness that cannot run.
    await this.require(NATIVE_HARNESS).catch(() => {});
  }

  /** The model that an agent runs on: blanks are filled from its harness's profile, then from the deployment. */
  resolveModel({ harness: selection, model }: Pick<Agent, "harness" | "model">, models: ModelGateway): ModelChoice {
    const installed = this.get(selection.id);
    const { id, providers, profiles } = installed.harness;
    const profileId = installed.profileId(selection.profile_id) ?? "";
    if (providers?.length === 0) return { provider: id, id: profileId };
    return models.resolve({
      provider: model.provider.trim() || (providers?.[0] ?? ""),
      id: model.id.trim() || (profiles[profileId]?.model ?? ""),
    });
  }

  async catalog(): Promise<Catalog> {
    const ids = [...this.#installed.keys()].sort();
    const harnesses = await Promise.all(ids.map((id) => this.get(id).describe()));
    return { contract_version: CONTRACT_VERSION, catalog_revision: `sha256:${digest(harnesses)}`, harnesses };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.placer?.close();
    await Promise.allSettled([...this.#installed.values()].map(async ({ harness }) => harness.close?.()));
  }

  async #addModule(name: string): Promise<void> {
    try {
      const module = resolveModule(name);
      const placed = await this.placer?.placeModule(name, module);
      this.add(placed?.harness ?? (await importHarness(module)), module, placed?.placement);
      this.#moduleFaults.delete(name);
    } catch (error) {
      this.log.error({ err: error, module: name }, "A module of HARNESS_ENGINE_HARNESS_MODULES gave no harness");
      // The fault may have been the sandbox's, and may pass.
      const retry = (): unknown => this.#isClosed || this.#addModule(name);
      if (error instanceof EngineError) setTimeout(retry, MODULE_RETRY_MS).unref();
      this.#moduleFaults.set(name, messageOf(error));
    }
  }

  /** A misspelt name would leave a harness running that was meant to be off. */
  #refuseUnknownNames(): void {
    const { settings } = this;
    const named = {
      HARNESS_ENGINE_ENABLED_HARNESSES: settings.HARNESS_ENGINE_ENABLED_HARNESSES,
      HARNESS_ENGINE_DISABLED_HARNESSES: settings.HARNESS_ENGINE_DISABLED_HARNESSES,
      HARNESS_ENGINE_HARNESS_LIMITS: Object.keys(settings.HARNESS_ENGINE_HARNESS_LIMITS),
    };
    const known = [...this.#installed.keys()];
    for (const [setting, ids] of Object.entries(named)) {
      const unknown = ids?.find((id) => !known.includes(id));
      if (unknown) throw new SettingsError(`${setting}: '${unknown}' is not one of ${known.join(", ")}`);
    }
  }
}

function operatorPasses(path: string | undefined): Pass[] {
  try {
    return path ? readPasses(path) : [];
  } catch (error) {
    throw new SettingsError(`HARNESS_ENGINE_CERTIFICATIONS: ${messageOf(error)}`);
  }
}
