// Decides which version of its agent a new turn runs: the one that its request names, a rollout's, or the live one.
import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import type { Snapshots } from "../agents/snapshots.ts";
import type { AgentDocument, Versions } from "../agents/versions.ts";
import { digest } from "../common/hash.ts";
import type { Agent } from "../domain/agent.ts";
import type { Caller } from "../domain/caller.ts";
import { activeRollout, type Rollout, stampOf } from "../domain/rollout.ts";
import { type Conversation, isBlank } from "../journal/conversation.ts";
import type { Collection } from "../store/store.ts";
import type { RunRequest } from "./run-request.ts";

export interface VersionChoiceParts {
  snapshots: Pick<Snapshots, "recall">;
  documents: Pick<Collection<AgentDocument>, "get">;
  versions: Pick<Versions, "current">;
  /** Refuses a caller who may not edit the agent, and a version that lacks a guard which was added since. */
  definitionOf(caller: Caller, agentId: string, version: number): Promise<Agent>;
}

export interface Choice {
  /** Absent for the live version. */
  variant?: Agent;
  version: number;
  /** The version that the conversation stays on for as long as that is rolled out. */
  rollout?: number;
}

const isInShare = ({ key }: Conversation, { started_at, percent }: Rollout): boolean =>
  Number.parseInt(digest([key, started_at]).slice(0, 8), 16) / 2 ** 32 < percent / 100;

export class VersionChoice {
  /** Each turn gets the same object, so that what is derived from it is cached. */
  readonly #rolledOut = new LRUCache<string, Agent>({ max: 1000 });
  readonly #liveVersions = new WeakMap<Agent, number>();

  constructor(private readonly parts: VersionChoiceParts) {}

  async of({ caller, turn }: RunRequest, conversation: Conversation, stored: Agent): Promise<Choice> {
    if (turn.rehearsal) return { version: stored.version };
    const { agentVersion: version } = turn;
    const joined = conversation.binding?.rollout;
    if (version)
      return { variant: await this.parts.definitionOf(caller, stored._id, version), version, rollout: joined };
    const rollout = activeRollout(stored);
    const isOnIt = rollout && (isBlank(conversation) ? isInShare(conversation, rollout) : joined === rollout.version);
    if (!isOnIt) return { version: await this.#liveVersion(stored) };
    const variant =
      this.#rolledOut.get(rollout.snapshot) ?? (await this.parts.snapshots.recall(stored, rollout.snapshot));
    this.#rolledOut.set(rollout.snapshot, variant);
    return { variant, version: rollout.version, rollout: rollout.version };
  }

  /**
   * Other writers of the database edit an agent without raising its `version`, so the number is that of its history.
   * Only an agent that the engine has saved or shown has one.
   */
  async #liveVersion(stored: Agent): Promise<number> {
    const known = this.#liveVersions.get(stored);
    if (known) return known;
    const document = await this.parts.documents.get(stored._id);
    const isStored = async (): Promise<boolean> =>
      isDeepStrictEqual(await this.parts.documents.get(stored._id), document);
    const isSame = document && stampOf(document) === stampOf(stored);
    const current = isSame ? await this.parts.versions.current(document, isStored, { needsHistory: true }) : undefined;
    const version = current?.version ?? stored.version;
    this.#liveVersions.set(stored, version);
    return version;
  }
}
