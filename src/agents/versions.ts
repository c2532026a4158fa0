// Every state of an agent that has been saved or shown, under a number that never stands for another.
import { parseJson, stringifyJson } from "../common/exact-json.ts";
import { digest } from "../common/hash.ts";
import { startingWith } from "../common/starting-with.ts";
import { incarnationOf } from "../domain/incarnation.ts";
import type { Collection, Store, StoredDocument, Where } from "../store/store.ts";
import { fingerprint } from "./fingerprint.ts";

export const VERSIONS_COLLECTION = "harness_agent_versions";

export interface AgentDocument extends StoredDocument {
  version?: number;
  created_at?: Date | string;
  updated_at?: Date | string;
  [field: string]: unknown;
}

/** Absent from a version that another writer made. */
export interface Provenance {
  saved_by?: string;
  config_fingerprint?: string;
  catalog_revision?: string;
  /** It was saved without going live. Promoting it makes a copy. */
  staged?: boolean;
  /** The version that it is a copy of, and whether a rollback made it. */
  restores?: number;
  rolled_back?: boolean;
}

export interface Version extends Provenance {
  version: number;
  created_at: Date;
  /** Its dates are ISO text. */
  document: AgentDocument;
}

interface VersionRecord extends Provenance {
  _id: string;
  version: number;
  created_at: Date;
  content: string;
  /** JSON. */
  document: string;
}

/** An agent that is deleted and made again under its id does not inherit versions. */
const prefixOf = (document: AgentDocument): string =>
  `${document._id}/${digest([incarnationOf(document)]).slice(0, 12)}/`;
const idOf = (document: AgentDocument, version: number): string =>
  prefixOf(document) + String(version).padStart(10, "0");
const contentOf = ({
  version: _version,
  updated_at: _time,
  harness_rollout: _rollout,
  ...content
}: AgentDocument): string => fingerprint(content);

function recordOf(document: AgentDocument, version: number, provenance: Provenance): VersionRecord {
  return {
    _id: idOf(document, version),
    version,
    created_at: new Date(),
    ...provenance,
    content: contentOf(document),
    document: JSON.stringify(document),
  };
}

function toVersion({ _id, content: _content, document, ...version }: VersionRecord): Version {
  return { ...version, document: JSON.parse(document) };
}

export class Versions {
  readonly #records: Collection<VersionRecord>;

  constructor(store: Store) {
    this.#records = store.collection(VERSIONS_COLLECTION);
  }

  /** For a document that has just gone live. */
  async add(document: AgentDocument, version: number, provenance: Provenance = {}): Promise<Version> {
    const record = recordOf(document, version, provenance);
    if (await this.#records.insert(record)) return toVersion(record);
    // Whoever read the document meanwhile has added it, without knowing who saved it or why.
    const same = { _id: record._id, content: record.content, staged: { $exists: false } };
    if (provenance.saved_by) await this.#records.update(same, provenance);
    const [stored = record] = await this.#records.find({ where: same });
    return toVersion(stored);
  }

  /** Adds one that is not live, unless the newest is the same. Undefined if another save has taken its number. */
  async stage(document: AgentDocument, version: number, provenance: Provenance): Promise<Version | undefined> {
    const [newest] = await this.#find(document, { limit: 1 });
    if (newest?.staged && newest.content === contentOf(document)) return toVersion(newest);
    await this.#records.insert(recordOf(document, version, { ...provenance, staged: true }));
    const record = await this.#records.get(idOf(document, version));
    return record?.staged && record.content === contentOf(document) ? toVersion(record) : undefined;
  }

  /** Staged or not, and 0 if there is none. */
  async highest(document: AgentDocument): Promise<number> {
    return (await this.#find(document, { limit: 1 }))[0]?.version ?? 0;
  }

  async get(document: AgentDocument, version: number): Promise<Version | undefined> {
    const record = await this.#records.get(idOf(document, version));
    return record && toVersion(record);
  }

  /** Newest first. */
  async list(document: AgentDocument, page: { skip?: number; limit: number }): Promise<Version[]> {
    return (await this.#find(document, page)).map(toVersion);
  }

  count(document: AgentDocument): Promise<number> {
    return this.#records.count({ _id: startingWith(prefixOf(document)) });
  }

  /**
   * The version that `document` is. Other writers edit agents without numbering them, and a save may be cut off before its
   * version is stored, so one that is not on record is added now. Undefined if `isStored` finds it already replaced.
   */
  async current(
    document: AgentDocument,
    isStored: () => Promise<boolean>,
    { needsHistory = false } = {},
  ): Promise<Version | undefined> {
    const [newest] = await this.#find(document, { limit: 1 });
    if (!newest && needsHistory) return undefined;
    const [latest] = newest?.staged
      ? await this.#find(document, { limit: 1 }, { staged: { $exists: false } })
      : [newest];
    const numbered = Number.isSafeInteger(document.version) ? Number(document.version) : 1;
    if (latest?.content === contentOf(document) && latest.version >= numbered) return toVersion(latest);
    const last = newest?.version ?? (await this.lastOfPredecessors(document));
    return (await isStored()) ? this.add(document, Math.max(numbered, last + 1)) : undefined;
  }

  /** The highest version of the earlier agents with this one's id that other writers have deleted, or 0. */
  async lastOfPredecessors(document: AgentDocument): Promise<number> {
    const where = { _id: startingWith(`${document._id}/`), version: { $exists: true } };
    const records = await this.#records.find({ where, fields: ["version"] });
    const earlier = records.filter(({ _id }) => !_id.startsWith(prefixOf(document)));
    return earlier.reduce((highest, { version }) => Math.max(highest, version), 0);
  }

  /** Puts `alias` wherever a version or a snapshot names this user: as its author, or as the owner of one of `owned`. */
  async replaceUser(subject: string, alias: string, owned: readonly StoredDocument[]): Promise<void> {
    await this.#records.update({ saved_by: subject }, { saved_by: alias });
    const owner = { owner_id: alias, owner_subject: alias };
    for (const agent of owned) {
      for (const { _id, document } of await this.#records.find({ where: { _id: startingWith(`${agent._id}/`) } })) {
        await this.#records.update(
          { _id },
          { document: stringifyJson({ ...(parseJson(document) as object), ...owner }) },
        );
      }
    }
  }

  async deleteAll(agentId: string): Promise<void> {
    await this.#records.delete({ _id: startingWith(`${agentId}/`) });
  }

  #find(
    document: AgentDocument,
    page: { skip?: number; limit: number },
    where: Where<VersionRecord> = {},
  ): Promise<VersionRecord[]> {
    return this.#records.find({
      where: { ...where, _id: startingWith(prefixOf(document)) },
      sort: { _id: -1 },
      ...page,
    });
  }
}
