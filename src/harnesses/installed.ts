import { z } from "zod";
import { Counts } from "../common/counts.ts";
import { EngineError } from "../common/errors.ts";
import type { Log } from "../common/log.ts";
import {
  asDeployed,
  type Capabilities,
  type DeclaredCapabilities,
  effectiveCapabilities,
  isSupplied,
} from "./capabilities.ts";
import type { Availability, Certification, Descriptor, HealthReport } from "./catalog.ts";
import type { Pass } from "./certification.ts";
import type { CodingHarness } from "./coding-harnesses.ts";
import { CONTRACT_VERSION, type Harness, type HarnessOutline, type HarnessTurn } from "./contract.ts";
import { Health } from "./health.ts";
import type { Placement, TurnSetting } from "./placement.ts";

const HEALTH_KEPT_MS = 15_000;

/** What this deployment has made of a harness. */
export interface Installation {
  enabled: boolean;
  limit: number;
  /** The part of `limit` that one caller may take. */
  callerShare: number;
  pass: Pass;
  /** The recorded passes of this harness, for whatever versions. */
  recorded: Pass[];
  /** Absent if it runs in the engine's process. */
  placement?: Placement;
  /** Where `execute` runs, if not in `placement`. */
  commands?: Placement;
  coding?: CodingHarness;
}

/** One harness on this replica: whether it can run, and how busy it is. */
export class InstalledHarness {
  readonly capabilities: Capabilities;

  readonly #missing: string[];
  readonly #optionsSchema: object;
  readonly #health: Health;
  /** Live runs, and subagents that work for an agent on another harness. */
  readonly #active = new Counts();

  constructor(
    readonly harness: Harness | HarnessOutline,
    readonly installation: Installation,
    log: Log,
  ) {
    this.#health = new Health(harness, installation.placement, log);
    this.capabilities = this.#capabilitiesWith({});
    this.#missing = harness.packages.filter((name) => !installation.pass.packages[name]);
    this.#optionsSchema = z.toJSONSchema(harness.options, { io: "input" });
  }

  get certification(): Certification {
    if (!this.harness.contractVersions.includes(CONTRACT_VERSION)) return "blocked";
    const { pass, recorded } = this.installation;
    return recorded.some(({ evidence_id }) => evidence_id === pass.evidence_id) ? "certified" : "experimental";
  }

  /** It has no loop for the engine to drive. */
  get hostsProgram(): boolean {
    return !("drive" in this.harness);
  }

  /** Within `part` of its places, and of the caller's. */
  hasRoomFor(subject: string, part = 1): boolean {
    const { limit, callerShare } = this.installation;
    const share = Math.max(1, Math.round(limit * callerShare));
    return this.#active.total < limit * part && this.#active.of(subject) < share * part;
  }

  count(subject: string, change: number): void {
    this.#active.add(subject, change);
  }

  drive(turn: HarnessTurn, setting: TurnSetting): Promise<void> {
    const { placement } = this.installation;
    return placement ? placement.drive(turn, setting) : (this.harness as Harness).drive(turn);
  }

  /** Holds a place for the length of `work`. */
  async occupy<Result>(subject: string, work: () => Promise<Result>): Promise<Result> {
    if (!this.hasRoomFor(subject)) throw refusal("agent_busy", `The harness '${this.harness.id}' is at capacity`);
    this.count(subject, 1);
    return work().finally(() => this.count(subject, -1));
  }

  /** What an agent that names `profileId` can count on. */
  capabilitiesOf(profileId: string | undefined): Capabilities {
    const narrowed = this.harness.profiles[this.profileId(profileId) ?? ""]?.capabilities;
    return narrowed ? this.#capabilitiesWith(narrowed) : this.capabilities;
  }

  takesTools(profileId: string | undefined): boolean {
    const capabilities = this.capabilitiesOf(profileId);
    return isSupplied(capabilities["tool.mcp"]) || isSupplied(capabilities["tool.builtin"]);
  }

  /** Refuses, before a turn starts, files that its model would never see. */
  requireInput(profileId: string | undefined, mimeTypes: readonly string[]): void {
    const capabilities = this.capabilitiesOf(profileId);
    for (const type of mimeTypes) {
      const capability = capabilities[/^\s*image\//i.test(type) ? "input.images" : "input.documents"];
      if (isSupplied(capability)) continue;
      const message = `The selected harness does not support file attachments. ${capability.explanation}`;
      throw new EngineError(422, message, { code: "harness_capability_unsupported" });
    }
  }

  /** The profile that an agent gets by naming `id`. One that names none gets `default`, or else the only one. */
  profileId(id: string | undefined): string | undefined {
    const ids = Object.keys(this.harness.profiles);
    const wanted = id ?? (ids.length === 1 ? ids[0] : "default");
    return ids.find((known) => known === wanted);
  }

  /** Resolves once its SDK is loaded, if it may run. */
  async require(): Promise<HarnessOutline> {
    await this.requireAvailable();
    await this.#health.load();
    this.#refuseIfUnavailable();
    return this.harness;
  }

  /** Rejects if it may not run, as far as can be told without loading its SDK. */
  async requireAvailable(): Promise<void> {
    // A turn does not wait for the check of a harness that was well when last seen.
    const checked = this.#check(HEALTH_KEPT_MS);
    if (!this.#health.wasLastSeenWell) await checked;
    this.#refuseIfUnavailable();
  }

  #refuseIfUnavailable(): void {
    const { id } = this.harness;
    const availability = this.#availability();
    if (availability === "disabled") throw refusal("harness_disabled", `The harness '${id}' is disabled`);
    if (this.certification === "blocked") {
      throw refusal("harness_contract_incompatible", `The harness '${id}' was written for another engine version`);
    }
    if (availability === "available") return;
    throw refusal("harness_unavailable", `The harness '${id}' is unavailable. ${this.#operatorAction()}`);
  }

  async describe(): Promise<Descriptor> {
    await this.#check(HEALTH_KEPT_MS);
    const { harness, installation, certification } = this;
    const availability = this.#availability();
    return {
      id: harness.id,
      display_name: harness.displayName,
      description: harness.description,
      adapter_version: harness.version,
      sdk_versions: installation.pass.packages,
      contract_version: CONTRACT_VERSION,
      contract_versions: harness.contractVersions,
      execution_mode: installation.placement?.mode ?? (harness.providerManaged ? "provider_managed" : "in_process"),
      sandbox_profile: installation.placement?.profileId ?? null,
      enabled: installation.enabled,
      availability,
      certification,
      evidence_id: certification === "certified" ? installation.pass.evidence_id : null,
      operator_action: this.#operatorAction(),
      model_providers: harness.providers ?? null,
      configuration_schema: this.#optionsSchema,
      options_schema: this.#optionsSchema,
      ui_schema: { "ui:order": Object.keys(harness.options.shape) },
      profiles: Object.entries(harness.profiles).map(
        ([id, { display_name = id, description = "", capabilities = {} }]) => ({
          id,
          harness_id: harness.id,
          display_name,
          description,
          available: availability === "available",
          capabilities,
        }),
      ),
      capabilities: this.capabilities,
    };
  }

  /** Loads its SDK, since one that is installed may still fail to load. */
  async health(): Promise<HealthReport> {
    if (!this.#obstacle()) await this.#health.load();
    await this.#check(0);
    const status = (passes: boolean): "pass" | "fail" => (passes ? "pass" : "fail");
    return {
      id: this.harness.id,
      availability: this.#availability(),
      certification: this.certification,
      operator_action: this.#operatorAction(),
      checked_at: new Date().toISOString(),
      checks: [
        { name: "dependency", status: status(this.#missing.length === 0 && !this.#health.loadFailed) },
        { name: "configuration", status: status(this.#isConfigured()) },
        { name: "provider", status: this.#obstacle() ? "skipped" : status(this.#health.isHealthy) },
      ],
      capacity: {
        active: this.#active.total,
        limit: this.installation.limit,
        pending_initializations: this.#health.loading,
      },
    };
  }

  #capabilitiesWith(narrowed: DeclaredCapabilities): Capabilities {
    const { placement, commands = placement } = this.installation;
    const given = { "runtime.sandbox_isolation": placement?.isIsolated, "sandbox.workspace": commands?.isIsolated };
    return effectiveCapabilities(asDeployed({ ...this.harness.capabilities, ...narrowed }, given));
  }

  #isConfigured(): boolean {
    if (this.hostsProgram && !this.installation.placement) return false;
    return Object.keys(this.harness.profiles).length > 0 && this.certification !== "blocked";
  }

  /** What only an operator, and a restart, can change. */
  #obstacle(): Availability | undefined {
    if (!this.installation.enabled) return "disabled";
    if (this.#missing.length > 0) return "dependency_missing";
    return this.#isConfigured() ? undefined : "misconfigured";
  }

  #availability(): Availability {
    return this.#obstacle() ?? (this.#health.isHealthy ? "available" : "unhealthy");
  }

  #operatorAction(): string | null {
    const { recorded, coding } = this.installation;
    const needs = coding?.needs ? `${coding.needs} ` : "";
    const certified = recorded.at(-1)?.packages;
    const wanted = this.#missing.map((name) => (certified?.[name] ? `${name}@${certified[name]}` : name));
    return {
      available: null,
      disabled: "Enable it in the engine's settings.",
      dependency_missing: coding
        ? `${needs}Install it and restart the engine: ${coding.installCommand}`
        : `Install its SDK and restart the engine: npm install ${wanted.join(" ")}`,
      misconfigured:
        this.certification === "blocked"
          ? `Install an adapter for contract version ${CONTRACT_VERSION}.`
          : this.hostsProgram && Object.keys(this.harness.profiles).length > 0
            ? "It needs an isolated sandbox. Set HARNESS_ENGINE_SANDBOX to kubernetes, or to process with bubblewrap installed."
            : "Add a profile for it to the engine's settings.",
      unhealthy: `${needs}Its health check fails${this.installation.placement ? ", or no sandbox can be had" : ""}. The engine's log says why.`,
    }[this.#availability()];
  }

  /** One that only an operator can make available is not checked. */
  #check(maxAgeMs: number): Promise<void> | undefined {
    return this.#obstacle() ? undefined : this.#health.check(maxAgeMs);
  }
}

function refusal(code: string, message: string): EngineError {
  return new EngineError(503, message, { code });
}
