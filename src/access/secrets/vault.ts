// Secrets as they are stored: encrypted, one record for each owner and name. It checks no permission.
import { randomBytes } from "node:crypto";
import { EngineError } from "../../common/errors.ts";
import { digest } from "../../common/hash.ts";
import { startingWith } from "../../common/starting-with.ts";
import type { Collection, Store } from "../../store/store.ts";
import type { Keyring, Sealed } from "./keyring.ts";

const SECRETS_COLLECTION = "harness_secrets";

/**
 * The record of the random key that signs bindings. It is encrypted like a secret, so a rotation leaves signatures
 * valid. Its `key_id` also tells every replica which key to encrypt with, so a replica that has been given a new key
 * does not use it before the others have it too.
 */
const SIGNING = "engine/signing";
const ROTATION_BATCH = 200;

export type Owner = { subject: string; team?: undefined } | { team: string; subject?: undefined };

export interface SecretRecord extends Sealed {
  _id: string;
  name: string;
  subject?: string;
  team?: string;
  /** Random. It stays when the value changes, and differs for a secret that is deleted and set again. */
  incarnation: string;
  /** The only hosts that it may be bound to. Left out, whoever binds it chooses. */
  hosts?: string[];
  created_at: Date;
  updated_at: Date;
}

export type ListedSecret = Omit<SecretRecord, "sealed">;

export interface Rotation {
  key_id: string;
  rotated: number;
  /** How many records none of this replica's keys opens. */
  unreadable: number;
}

const prefixOf = ({ subject, team }: Owner): string =>
  `${team === undefined ? "user" : "team"}/${digest([team ?? subject]).slice(0, 32)}/`;
/** Of the records that hold `SealedValues`. */
export const keptPrefix = (subject?: string): string => `kept/${subject ? prefixOf({ subject }) : "engine/"}`;
export const secretId = (owner: Owner, name: string): string => prefixOf(owner) + name;

/** With this, a ciphertext that is copied to another record, or whose owner or hosts are edited, does not open. */
const contextOf = ({ _id, incarnation, subject, team, hosts }: Omit<SecretRecord, keyof Sealed>): string =>
  JSON.stringify([_id, incarnation, subject, team, hosts]);

const keyFault = (message: string): EngineError => new EngineError(503, message, { code: "secrets_unavailable" });
const NO_KEY = "The engine has no key to encrypt with. Its operator must set HARNESS_ENGINE_SECRET.";
const WRONG_KEY =
  "The engine lacks the key that its secrets are encrypted with. Its operator must add that to HARNESS_ENGINE_SECRET_KEYS.";

export class Vault {
  readonly #records: Collection<SecretRecord>;

  constructor(
    store: Store,
    readonly keyring: Keyring,
  ) {
    this.#records = store.collection(SECRETS_COLLECTION);
  }

  /** Always from the store, in one query. `signingKey` is undefined if there is none yet, or it cannot be read. */
  async read(ids: readonly string[]): Promise<{ records: Map<string, SecretRecord>; signingKey?: string }> {
    const found = await this.#records.find({ where: { _id: { $in: [...new Set(ids), SIGNING] } } });
    const records = new Map(found.map((record) => [record._id, record]));
    const signing = records.get(SIGNING);
    records.delete(SIGNING);
    return { records, signingKey: signing && this.open(signing) };
  }

  get(owner: Owner, name: string): Promise<SecretRecord | undefined> {
    return this.#records.get(secretId(owner, name));
  }

  /** `owners` left out means everyone's. */
  list(owners?: readonly Owner[]): Promise<ListedSecret[]> {
    const prefixes = owners?.map(prefixOf) ?? ["team/", "user/"];
    const where = { $or: prefixes.map((prefix) => ({ _id: startingWith(prefix) })) };
    return this.#records.find({ where, without: ["sealed"] });
  }

  count(owner: Owner): Promise<number> {
    return this.#records.count({ _id: startingWith(prefixOf(owner)) });
  }

  open(record: SecretRecord): string | undefined {
    return this.keyring.open(record, contextOf(record));
  }

  /** Creates a secret or replaces its value. `hosts` left out keeps the stored ones, and an empty list lifts them. */
  async set(owner: Owner, name: string, value: string, hosts?: string[]): Promise<SecretRecord> {
    for (;;) {
      const before = await this.get(owner, name);
      const allowed = hosts ?? before?.hosts;
      const plain = {
        ...(before ?? newRecord(secretId(owner, name), name)),
        subject: owner.subject,
        team: owner.team,
        hosts: allowed?.length ? allowed : undefined,
        updated_at: new Date(),
      };
      const record = await this.#write(before, plain, value);
      if (record) return record;
    }
  }

  async delete({ _id, incarnation }: SecretRecord): Promise<void> {
    await this.#records.delete({ _id, incarnation });
  }

  deleteAll(owner: Owner): Promise<number> {
    return this.#records.delete({ _id: startingWith(prefixOf(owner)) });
  }

  /** Deletes the `SealedValues` that are kept for a user, such as their tokens. */
  async deleteKept(subject: string): Promise<void> {
    await this.#records.delete({ _id: startingWith(keptPrefix(subject)) });
  }

  at(id: string): Promise<SecretRecord | undefined> {
    return this.#records.get(id);
  }

  under(prefix: string): Promise<SecretRecord[]> {
    return this.#records.find({ where: { _id: startingWith(prefix) } });
  }

  /** Stores `value` at `_id`, or for undefined deletes what is there. False if that is no longer `before`. */
  async swap(_id: string, before: SecretRecord | undefined, value: string | undefined): Promise<boolean> {
    if (value === undefined) return !before || (await this.#records.delete({ _id, sealed: before.sealed })) > 0;
    return (
      (await this.#write(before, { ...(before ?? newRecord(_id, "")), updated_at: new Date() }, value)) !== undefined
    );
  }

  /** Why this replica can neither encrypt nor sign, if it cannot. It writes nothing. */
  async fault(): Promise<string | undefined> {
    if (this.keyring.ids.length === 0) return NO_KEY;
    const signing = await this.#records.get(SIGNING);
    return signing && this.open(signing) === undefined ? WRONG_KEY : undefined;
  }

  /** Makes one if there is none. */
  async signingKey(): Promise<string> {
    return (await this.#signing()).signingKey;
  }

  /** Encrypts everything under the first key. It is safe to repeat, and to run beside other reads and writes. */
  async rotate({ discardUnreadable = false } = {}): Promise<Rotation> {
    const [key_id] = this.keyring.ids;
    if (!key_id) throw keyFault(NO_KEY);
    const rotation = { key_id, rotated: 0, unreadable: 0 };
    const move = async (record: SecretRecord | undefined): Promise<void> => {
      if (!record || record.key_id === key_id) return;
      const [value, counts] = [this.open(record), Number(record._id !== SIGNING)];
      if (value === undefined) {
        rotation.unreadable += counts;
        if (discardUnreadable) await this.#records.delete({ _id: record._id, sealed: record.sealed });
      } else if (await this.#reseal(record, value, key_id)) rotation.rotated += counts;
      else await move(await this.#records.get(record._id));
    };
    await move(await this.#records.get(SIGNING));
    await this.#signing();
    for (let after = ""; ; ) {
      const where = { _id: { $gt: after }, key_id: { $ne: key_id } };
      const batch = await this.#records.find({ where, sort: { _id: 1 }, limit: ROTATION_BATCH });
      await Promise.all(batch.map(move));
      if (batch.length < ROTATION_BATCH) return rotation;
      after = (batch.at(-1) as SecretRecord)._id;
    }
  }

  async #signing(): Promise<{ keyId: string; signingKey: string }> {
    const [first] = this.keyring.ids;
    if (!first) throw keyFault(NO_KEY);
    const record = await this.#records.get(SIGNING);
    if (!record) {
      const plain = newRecord(SIGNING, "signing");
      const key = randomBytes(32).toString("base64url");
      await this.#records.insert({ ...plain, ...this.keyring.seal(first, key, contextOf(plain)) });
      return this.#signing();
    }
    const signingKey = this.open(record);
    if (signingKey === undefined) throw keyFault(WRONG_KEY);
    return { keyId: record.key_id, signingKey };
  }

  /** Undefined if the stored record is no longer `before`. */
  async #write(
    before: SecretRecord | undefined,
    plain: Omit<SecretRecord, keyof Sealed>,
    value: string,
  ): Promise<SecretRecord | undefined> {
    const { keyId } = await this.#signing();
    const record = { ...plain, ...this.keyring.seal(keyId, value, contextOf(plain)) };
    if (!(await (before ? this.#replace(before, record) : this.#records.insert(record)))) return undefined;
    // A rotation that began meanwhile may have passed this record already.
    const current = await this.#signing();
    if (current.keyId !== keyId) await this.#reseal(record, value, current.keyId);
    return record;
  }

  #reseal(record: SecretRecord, value: string, keyId: string): Promise<boolean> {
    return this.#replace(record, { ...record, ...this.keyring.seal(keyId, value, contextOf(record)) });
  }

  /** False if the record has been changed or deleted since it was read. */
  async #replace(before: SecretRecord, { _id, ...fields }: SecretRecord): Promise<boolean> {
    return (await this.#records.update({ _id, sealed: before.sealed }, fields)) > 0;
  }
}

function newRecord(_id: string, name: string): Omit<SecretRecord, keyof Sealed> {
  const now = new Date();
  return { _id, name, incarnation: randomBytes(12).toString("base64url"), created_at: now, updated_at: now };
}
