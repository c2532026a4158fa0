// Decides where each harness runs. Only the operator's settings do: no agent, request or adapter has a say.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Log } from "../common/log.ts";
import type { Observer } from "../domain/observer.ts";
import type { Scope } from "../domain/scope.ts";
import { claudeSettings } from "../harnesses/built-in.ts";
import { codingFolders } from "../harnesses/coding-harnesses.ts";
import type { Harness, HarnessOutline } from "../harnesses/contract.ts";
import { resolveModule } from "../harnesses/modules.ts";
import { nativeHarness } from "../harnesses/native/harness.ts";
import type { Placement, Placer } from "../harnesses/placement.ts";
import { DEV_DATA_DIRECTORY } from "../settings/dev.ts";
import { sandboxProfileSchema } from "../settings/sandboxes.ts";
import { type Settings, SettingsError } from "../settings/settings.ts";
import { harnessFrom } from "./description.ts";
import { findBubblewrap } from "./launchers/bubblewrap.ts";
import { KubernetesLauncher } from "./launchers/kubernetes.ts";
import type { Launcher, Mounts } from "./launchers/launcher.ts";
import { ProcessLauncher } from "./launchers/process.ts";
import type { Wanted, WorkerLink } from "./link.ts";
import { CallError } from "./peer.ts";
import { type Loan, type NamedProfile, WorkerPool } from "./pool.ts";
import { Copies } from "./programs/copies.ts";
import type { HarnessSource } from "./protocol.ts";

/** Undefined unless the operator has set sandboxes up, or this is `dev`. */
export function createSandboxes(settings: Settings, log: Log, observer?: Observer): Sandboxes | undefined {
  return settings.HARNESS_ENGINE_SANDBOX || settings.isDev ? new Sandboxes(settings, log, observer) : undefined;
}

type Lend = (scope: Scope, apart?: readonly string[], mounts?: Mounts) => Promise<Loan>;

export class Sandboxes implements Placer {
  readonly copies: Copies;

  readonly #launcher: Launcher;
  readonly #pool: WorkerPool;
  /** `default` comes last. */
  readonly #profiles: NamedProfile[];
  readonly #lenders = new WeakMap<Placement, { lend: Lend; profile: NamedProfile }>();

  constructor(
    private readonly settings: Settings,
    log: Log,
    private readonly observer?: Observer,
  ) {
    const { default: usual = sandboxProfileSchema.parse({}), ...others } =
      settings.HARNESS_ENGINE_SANDBOX_PROFILES_JSON;
    this.#profiles = [...Object.entries(others), ["default", usual] as const].map(([id, each]) => ({
      id,
      ...each,
      read_only_paths: [...each.read_only_paths, ...codingFolders(settings)],
    }));
    this.#launcher =
      settings.HARNESS_ENGINE_SANDBOX === "kubernetes"
        ? new KubernetesLauncher(settings, log)
        : new ProcessLauncher(
            findBubblewrap(settings.HARNESS_ENGINE_SANDBOX_BUBBLEWRAP),
            () => moduleFiles(settings),
            settings.isDev,
          );
    this.#pool = new WorkerPool(this.#launcher, settings, log);
    const folder = join(settings.HARNESS_ENGINE_DATA_DIR ?? DEV_DATA_DIRECTORY, "programs");
    this.copies = new Copies(this.#launcher.mode === "child_process" ? folder : undefined, log);
  }

  placeBuiltIn(harness: HarnessOutline): Placement | undefined {
    const profile = this.#loopProfileOf(harness.id);
    return profile && this.#placeBuiltIn(harness, profile);
  }

  placeProcesses(name: string): Placement | undefined {
    const profile = this.#profileOf(name);
    // Outside `dev`, a team's code never runs where it could reach the engine's files and its network.
    const mayRun = this.#launcher.mode !== "child_process" || this.settings.isDev;
    // Every worker has this harness, and has nothing to load for it.
    return profile && mayRun ? this.#placeBuiltIn(nativeHarness(), profile) : undefined;
  }

  #placeBuiltIn(harness: HarnessOutline, profile: NamedProfile): Placement {
    return this.#place(harness, profile, { id: harness.id, claude: claudeSettings(this.settings) });
  }

  async placeModule(name: string, url: string): Promise<{ harness: Harness; placement: Placement } | undefined> {
    const profile = this.#loopProfileOf(name);
    if (!profile) return undefined;
    const harness = await this.#describe(profile, url);
    return { harness, placement: this.#place(harness, profile, { module: url }) };
  }

  /** The worker in which a placed harness runs this scope's turns. */
  borrow(placement: Placement, scope: Scope, apart?: readonly string[], mounts?: Mounts): Promise<Loan> {
    return this.#placed(placement).lend(scope, apart, mounts);
  }

  /** Does `work` in a new worker that belongs to no conversation, and has ended when this settles. */
  async withUnbound<Result>(
    placement: Placement,
    mounts: Mounts,
    work: (link: WorkerLink) => Promise<Result>,
  ): Promise<Result> {
    const link = await this.#pool.startUnbound(this.#placed(placement).profile, mounts);
    return work(link).finally(() => link.retire());
  }

  #placed(placement: Placement): { lend: Lend; profile: NamedProfile } {
    const placed = this.#lenders.get(placement);
    if (!placed) throw new Error("These sandboxes did not place that harness");
    return placed;
  }

  /** `name` is a built-in harness's id, or a module as it is listed. Undefined if it is to run in the engine. */
  #profileOf(name: string): NamedProfile | undefined {
    const profile = this.#profiles.find(({ id, harnesses }) => harnesses.includes(name) || id === "default");
    return profile?.in_process ? undefined : profile;
  }

  /** Left to itself, `dev` starts a worker only for a program or a command. */
  #loopProfileOf(name: string): NamedProfile | undefined {
    return this.settings.HARNESS_ENGINE_SANDBOX && this.#profileOf(name);
  }

  /** A misspelt name would leave a harness in another sandbox than was meant. */
  refuseUnknownNames(known: readonly string[]): void {
    const named = this.#profiles.flatMap(({ harnesses }) => harnesses);
    const wrong = named.find((name, at) => !known.includes(name) || named.indexOf(name) < at);
    if (wrong === undefined) return;
    const why = known.includes(wrong) ? "is named twice" : `is not one of ${known.join(", ")}`;
    throw new SettingsError(`HARNESS_ENGINE_SANDBOX_PROFILES_JSON: '${wrong}' ${why}`);
  }

  /** The harness of a module, as a worker describes it. None of the module's code runs in the engine. */
  async #describe(profile: NamedProfile, module: string): Promise<Harness> {
    const link = await this.#pool.startUnbound(profile);
    try {
      return harnessFrom(await link.describe(module));
    } catch (error) {
      // The fault is then the module's, not the sandbox's.
      throw (error as Error).cause instanceof CallError ? (error as Error).cause : error;
    } finally {
      await link.retire();
    }
  }

  #place({ id, version }: HarnessOutline, profile: NamedProfile, source: HarnessSource): Placement {
    const { mode } = this.#launcher;
    const wanted: Wanted = { id, version, source };
    const borrow: Lend = (scope, apart, mounts) => {
      const work = (): Promise<Loan> => this.#pool.borrow(profile, wanted, scope, apart, mounts);
      return this.observer?.step("sandbox.claim_or_reuse", scope, work) ?? work();
    };
    const placement: Placement = {
      mode,
      profileId: profile.id,
      isIsolated: mode !== "child_process",
      maxWorkers: this.#pool.maxWorkers,
      callerShare: this.#pool.maxPerCaller / this.#pool.maxWorkers,
      check: () => this.#pool.check(profile, wanted),
      prepare: () => this.#pool.replenish(profile, wanted),
      async drive(turn, setting) {
        for (let mayRetry = true; ; mayRetry = false) {
          const { link, release } = await borrow(setting.scope);
          const before = link.turns.callsServed;
          try {
            return await link.turns.drive(turn, setting);
          } catch (error) {
            // A worker that died while it was idle has done nothing of this turn.
            const diedIdle = link.isLost && before > 0 && link.turns.callsServed === before;
            if (!mayRetry || !diedIdle || turn.signal.aborted) throw error;
          } finally {
            release();
          }
        }
      },
    };
    this.#lenders.set(placement, { lend: borrow, profile });
    return placement;
  }

  /** For a conversation that has been cleared. Another replica's worker of it ends when it is idle. */
  release(conversationKey: string): void {
    this.#pool.releaseConversation(conversationKey);
  }

  async close(): Promise<void> {
    await this.#pool.close();
    await this.copies.close();
  }
}

function moduleFiles({ HARNESS_ENGINE_HARNESS_MODULES: names }: Settings): string[] {
  return names.flatMap((name) => {
    try {
      return [fileURLToPath(resolveModule(name))];
    } catch {
      // The catalog has logged it.
      return [];
    }
  });
}
