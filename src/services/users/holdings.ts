// Finds what belongs to a user, and changes it on the engine's own authority.
import { setImmediate } from "node:timers/promises";
import type { Access } from "../../access/access.ts";
import { RESOURCES, type ResourceType } from "../../access/resources.ts";
import { startingWith } from "../../common/starting-with.ts";
import type { Caller } from "../../domain/caller.ts";
import type { Conversation } from "../../journal/conversation.ts";
import { type Entry, positionOf } from "../../journal/entry.ts";
import type { Journal } from "../../journal/journal.ts";
import type { RunRecord } from "../../journal/records.ts";
import type { Store, Where } from "../../store/store.ts";
import { revisionConflict } from "../saving.ts";

export interface Holding {
  _id: string;
  owner_id?: string;
  owner_subject?: string;
  version?: number;
  [field: string]: unknown;
}

export const RESOURCE_TYPES = Object.keys(RESOURCES) as ResourceType[];

/** Permission has been checked by the time that this caller is used. */
export const ENGINE: Caller = {
  subject: "harness-engine",
  kind: "service_account",
  viaGateway: true,
  groups: [],
  profile: {},
};

const ATTEMPTS = 5;
/** What a journal entry's id can begin with. */
const KEY_CHARACTERS = "-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";

export class Holdings {
  constructor(private readonly parts: { store: Store; access: Pick<Access, "save">; journal: Journal }) {}

  find(type: ResourceType, where: Where<Holding>): Promise<Holding[]> {
    return this.parts.store.collection<Holding>(RESOURCES[type].collection).find({ where });
  }

  /** The documents whose `owner_id` is this address, in whatever letter case another writer stored it. */
  async namingOwner(type: ResourceType, email: string): Promise<Holding[]> {
    const found = await this.find(type, { owner_id: { $includes: email } });
    return found.filter(({ owner_id }) => owner_id?.toLowerCase() === email);
  }

  /** Sets fields of a document as it now stands, or with no `changes` deletes it. Its grants follow. */
  async change(type: ResourceType, _id: string, changes?: (document: Holding) => Partial<Holding>): Promise<void> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const [before] = await this.find(type, { _id });
      if (!before) return;
      const after = changes && { ...before, ...changes(before), version: (before.version ?? 1) + 1 };
      if (await this.parts.access.save(ENGINE, type, after ? { before, after } : { before })) return;
    }
    throw revisionConflict();
  }

  /** The journals that are bound to an owner. Once a run's record has expired, only the entries' text says whose they are. */
  async *journalsOf(owner: string): AsyncGenerator<Conversation> {
    for await (const key of this.#journalsWhere({ facts: { $includes: `"owner":${JSON.stringify(owner)}` } })) {
      const conversation = await this.parts.journal.load(key);
      if (conversation.binding?.owner === owner) yield conversation;
    }
  }

  /** The keys of the journals in which a user has written, decided, or begun or cancelled a run. */
  journalsNaming(subject: string): AsyncGenerator<string> {
    const inFacts = { facts: { $includes: JSON.stringify(subject) } };
    return this.#journalsWhere({
      $or: [inFacts, { owner_subject: subject }, { "ended.cancelled_by.subject": subject }],
    });
  }

  /** Searches the whole journal, in 64 parts so that no query holds the store for long. */
  async *#journalsWhere(condition: Where<Entry & Partial<RunRecord>>): AsyncGenerator<string> {
    for (const first of KEY_CHARACTERS) {
      await setImmediate();
      const where = { _id: startingWith(first), ...condition };
      const entries = await this.parts.journal.find({ where, fields: [] });
      yield* new Set(entries.map(({ _id }) => positionOf(_id).key));
    }
  }
}
