// Which of an agent's versions is live, and the steps between them, for those who may edit it.
import { z } from "zod";
import type { Access } from "../../access/access.ts";
import { fingerprint } from "../../agents/fingerprint.ts";
import { Snapshots, snapshotName } from "../../agents/snapshots.ts";
import type { AgentDocument, Version } from "../../agents/versions.ts";
import { DAY_MILLISECONDS } from "../../common/day.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import type { JsonObject } from "../../domain/messages.ts";
import { activeRollout, type Rollout, stampOf } from "../../domain/rollout.ts";
import { timestamp } from "../../domain/timestamp.ts";
import { usageSchema } from "../../domain/views.ts";
import { requirePassedCases } from "../../evaluation/evidence.ts";
import type { RunRecords } from "../../journal/records.ts";
import { AGENTS_COLLECTION, type AgentReader, agentNotFound, parseAgent } from "../../store/agent-reader.ts";
import type { Store } from "../../store/store.ts";
import type { AgentDefinitions } from "./definitions.ts";
import type { AgentEditor, StoredAgent } from "./editor.ts";
import { liftedGuards } from "./lifted-guards.ts";
import { configDriven, revisionConflict } from "./refusals.ts";
import { restoring } from "./restoring.ts";
import { readFigures } from "./version-figures.ts";

const LISTED_VERSIONS = 20;
const WEEK_MILLISECONDS = 7 * DAY_MILLISECONDS;

export const releaseSchema = z.object({
  live_version: z.int(),
  rollout: z.object({ version: z.int(), percent: z.number(), started_at: timestamp }).nullable(),
  previous_version: z.int().nullable().describe("What a rollback goes back to, if there is no rollout."),
  since: timestamp.describe("The figures begin with the rollout, or else a week ago, and cover at most 10,000 runs."),
  versions: z
    .array(
      z.object({
        version: z.int(),
        created_at: timestamp,
        state: z.enum(["live", "rollout", "staged", "past"]).describe("`staged`: it was saved without going live."),
        restores: z
          .int()
          .nullable()
          .describe("The version that it is a copy of, if a promotion or a rollback made it."),
        lifts: z.array(z.string()).describe("The live version's guards that were added after it, and that it lacks."),
        runs: z.int(),
        errors: z.int(),
        up: z.int(),
        down: z.int(),
        usage: usageSchema,
      }),
    )
    .describe("The newest 20, the live one and the rollout's."),
  lifted: z.array(z.string()).optional().describe("After a rollback: the guards that it has lifted."),
});

export type Release = z.output<typeof releaseSchema>;

/** `expected_revision` is the live version that the caller means to replace, so that a repeat does nothing more. */
export interface Step {
  version?: number;
  expected_revision?: number;
}

export interface ReleaseParts {
  store: Store;
  access: Pick<Access, "audit" | "requireWritable">;
  agents: AgentReader;
  editor: AgentEditor;
  definitions: Pick<AgentDefinitions, "guarded" | "requireGuardsKept">;
  records: Pick<RunRecords, "find">;
}

const refusal = (message: string): EngineError => new EngineError(409, message, { code: "release_refused" });

export class Releases {
  constructor(private readonly parts: ReleaseParts) {}

  async get(caller: Caller, id: string): Promise<Release> {
    const { editor, agents } = this.parts;
    const current = await this.#read(caller, id);
    const { document, version: live } = current;
    const rollout = activeRollout(document);
    const since = new Date(rollout?.started_at ?? Date.now() - WEEK_MILLISECONDS);
    const history = await editor.history(current);
    const newest = history.slice(0, LISTED_VERSIONS);
    const rolledOut = rollout && (await editor.versions.get(document, rollout.version));
    const listed = new Map([...newest, live, ...(rolledOut ? [rolledOut] : [])].map((one) => [one.version, one]));
    const figuresOf = await readFigures(this.parts, document, since);
    const stateOf = ({ version, staged }: Version) =>
      version === live.version ? "live" : version === rollout?.version ? "rollout" : staged ? "staged" : "past";
    return {
      live_version: live.version,
      rollout: rollout ? { version: rollout.version, percent: rollout.percent, started_at: rollout.started_at } : null,
      previous_version: this.#previous(live, history)?.version ?? null,
      since: since.toISOString(),
      versions: [...listed.values()].map((one) => ({
        version: one.version,
        created_at: one.created_at.toISOString(),
        state: stateOf(one),
        restores: one.restores ?? null,
        lifts: liftedGuards(agents.dialect, live, one, history),
        ...figuresOf(one.version),
      })),
    };
  }

  /** Saves the live version with `fields` set, as a version that is not live. */
  async stage(caller: Caller, id: string, fields: JsonObject): Promise<{ version: number; staged: boolean }> {
    const { version } = await this.parts.editor.save({ caller, id, fields, only: "update", staged: true });
    return { version: version.version, staged: version.staged ?? false };
  }

  /** Changing the percentage moves no conversation. Naming another version takes the first one's back to the live one. */
  async rollOut(
    caller: Caller,
    id: string,
    { version, percent }: Pick<Rollout, "version" | "percent">,
  ): Promise<Release> {
    const { store, definitions, agents } = this.parts;
    const current = await this.#read(caller, id);
    const { document } = current;
    if (version === current.version.version) throw refusal(`Version ${version} is live already`);
    const running = activeRollout(document);
    if (running?.version === version) return this.#setRollout(caller, document, { ...running, percent });
    const variant = await definitions.guarded(caller, id, version);
    await requirePassedCases(store, parseAgent(agents.dialect, document), variant);
    await new Snapshots(store).keep(variant);
    const begun = { snapshot: snapshotName(variant), beside: stampOf(document), started_at: new Date().toISOString() };
    return this.#setRollout(caller, document, { version, percent, ...begun });
  }

  /** Its conversations go on on the live version. */
  async endRollout(caller: Caller, id: string): Promise<Release> {
    const { document } = await this.#read(caller, id);
    return activeRollout(document) ? this.#setRollout(caller, document, undefined) : this.get(caller, id);
  }

  /** By default the rollout's version, or else the newest if that is staged. */
  async promote(caller: Caller, id: string, step: Step): Promise<Release> {
    const { editor, definitions } = this.parts;
    const current = await this.#read(caller, id, step);
    const [newest] = await editor.versions.list(current.document, { limit: 1 });
    const number = step.version ?? activeRollout(current.document)?.version ?? (newest?.staged && newest.version);
    if (!number) throw refusal("No version waits to go live. Name the one to promote");
    const version = await editor.version(current, number);
    await definitions.requireGuardsKept(current, version);
    return this.#restore(caller, current, version, false);
  }

  /** By default it ends the rollout, or else goes back to what was live before. No case has to pass for it. */
  async rollBack(caller: Caller, id: string, step: Step): Promise<Release> {
    const { editor, agents } = this.parts;
    const current = await this.#read(caller, id, step);
    if (!step.version && activeRollout(current.document)) return this.endRollout(caller, id);
    const version = step.version
      ? await editor.version(current, step.version)
      : this.#previous(current.version, await editor.history(current));
    if (!version) throw refusal("There is no earlier version to go back to");
    if (version.staged) throw refusal(`Version ${version.version} has never been live. Promote it instead`);
    const lifted = liftedGuards(agents.dialect, current.version, version, []);
    return { ...(await this.#restore(caller, current, version, true)), lifted };
  }

  async #read(caller: Caller, id: string, { expected_revision }: Step = {}): Promise<StoredAgent> {
    const current = await this.parts.editor.read(caller, id, "write");
    if (!current) throw agentNotFound(id);
    if (expected_revision !== undefined && expected_revision !== current.version.version) throw revisionConflict();
    return current;
  }

  async #restore(caller: Caller, current: StoredAgent, version: Version, isRollback: boolean): Promise<Release> {
    const { editor, agents } = this.parts;
    const id = current.document._id;
    const fields = restoring(agents.dialect, version);
    const expectedRevision = current.version.version;
    await editor.save({ caller, id, fields, only: "update", expectedRevision, restores: { version, isRollback } });
    // A save that changes nothing leaves it running.
    return this.endRollout(caller, id);
  }

  /** The last live version that was different. A second rollback goes further back, and not to what the first undid. */
  #previous(live: Version, history: readonly Version[]): Version | undefined {
    const { agents } = this.parts;
    const contentOf = (version: Version): string => fingerprint(restoring(agents.dialect, version));
    const content = contentOf(live);
    let latest = live.version;
    for (const one of history) {
      if (one.staged || one.version > latest) continue;
      if (contentOf(one) !== content) return one;
      if (one.rolled_back) latest = one.restores as number;
    }
    return undefined;
  }

  async #setRollout(caller: Caller, document: AgentDocument, rollout: Rollout | undefined): Promise<Release> {
    const { store, access, agents } = this.parts;
    const { _id } = document;
    access.requireWritable();
    if (document.config_driven) throw configDriven();
    const details = { version: (rollout ?? activeRollout(document))?.version, percent: rollout?.percent ?? null };
    await access.audit.recordChange(caller, { action: "agent.rollout", target: _id, agent_id: _id, details }, () =>
      store.collection<AgentDocument>(AGENTS_COLLECTION).update({ _id }, { harness_rollout: rollout }),
    );
    agents.forget(_id);
    const release = await this.get(caller, _id);
    if (rollout && !release.rollout) throw revisionConflict();
    return release;
  }
}
