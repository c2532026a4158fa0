// Builds and drops indexes. Whether two definitions are equal is the server's to say.
import { MongoServerError } from "mongodb";
import { hasCode, ignoring, isFailover, ServerCode } from "../errors.ts";
import type { IndexDefinition } from "../files/definition.ts";
import { type Run, untilAborted } from "../run/context.ts";
import type { Journal } from "../run/journal.ts";
import { isStandalone } from "../state/cluster.ts";
import { type IndexRecord, type Outcome, readRecords } from "../state/store.ts";
import { hasSameKey, isAsDeclared, signatureOf } from "./compare.ts";
import { standingIndexes } from "./expected.ts";
import { describeIndex, findIndex, type LiveIndex, listIndexes } from "./live.ts";

export function indexRecordOf(
  { collection, name }: Pick<IndexDefinition, "collection" | "name">,
  changes: Partial<IndexRecord> = {},
): IndexRecord {
  return { collection, declaredName: name, name, changed: false, ...changes };
}

export class IndexOperations {
  readonly #run: Run;
  readonly #journal: Journal;
  readonly #definition: IndexDefinition;

  constructor(run: Run, journal: Journal, definition: IndexDefinition) {
    this.#run = run;
    this.#journal = journal;
    this.#definition = definition;
  }

  async create(): Promise<Outcome> {
    const declaredName = this.#definition.name;
    const isOurs = this.#journal.index?.changed === true;
    try {
      const existing = await this.#findEqual(declaredName);
      const name = existing ?? declaredName;
      const changed = existing === undefined || (isOurs && name === declaredName);
      if (existing === undefined) {
        // A retry would find a killed runner's build just as it finds someone else's, so ours is noted first.
        await this.#note({ changed });
        await this.#build(name);
      }
      const built = await this.#named(name);
      await this.#note({ name, changed, signature: built && signatureOf(built) });
      return changed ? "applied" : "adopted";
    } catch (error) {
      // The server gave the build up, so an index that turns up under this name later is not ours.
      if (error instanceof MongoServerError && !isFailover(error)) await this.#journal.noteIndex(null);
      throw error;
    }
  }

  async undoCreate(): Promise<void> {
    const live = await this.#named(this.#definition.name);
    if (!live || !this.#journal.index?.changed) return;
    await this.#requireAsDeclared(live);
    await this.#drop(live.name);
  }

  async drop(): Promise<Outcome> {
    const { collection, name: declaredName } = this.#definition;
    const others = [...(await readRecords(this.#run.store)).values()].filter(({ _id }) => _id !== this.#journal.id);
    const standing = [...standingIndexes(others).values()].filter((index) => index.collection === collection);
    const name = standing.find((index) => index.declaredName === declaredName)?.name ?? declaredName;

    const live = await this.#named(name);
    if (live) await this.#requireAsDeclared(live);
    const heir = standing.find((index) => index.name === name && index.declaredName !== declaredName);
    if (live && heir) this.#run.log(`${this.#journal.id}: ${name} stays, since it serves as ${heir.declaredName} too.`);

    const drops = live !== undefined && !heir;
    const changed = drops || this.#journal.index?.changed === true;
    await this.#note({ name, changed });
    if (drops) await this.#drop(name);
    return changed ? "applied" : "noop";
  }

  async undoDrop(): Promise<void> {
    const { index } = this.#journal;
    if (index?.changed && (await this.#findEqual(index.name)) === undefined) await this.#build(index.name);
  }

  /** The name of a finished index that equals the definition, waiting for one that is being built. */
  async #findEqual(preferredName: string): Promise<string | undefined> {
    const live = await listIndexes(this.#run.store.db, this.#definition.collection);
    const namesake = live.find(({ name }) => name === preferredName);
    for (const candidate of namesake ? [namesake] : live.filter((index) => hasSameKey(index, this.#definition))) {
      if (await this.#serverAgrees(candidate)) return candidate.name;
    }
    if (namesake) throw this.#conflictWith([namesake]);
    return undefined;
  }

  /** Asking for an index under a name that is taken builds nothing: the server only compares the two. */
  async #serverAgrees({ name }: LiveIndex): Promise<boolean> {
    return (await this.#createIndexes(name).catch(ignoring(...conflictCodes))) !== undefined;
  }

  async #requireAsDeclared(live: LiveIndex): Promise<void> {
    // The server would answer only once the build was finished, and it is about to be dropped.
    const agrees = live.ready ? await this.#serverAgrees(live) : isAsDeclared(this.#definition, live);
    if (!agrees) throw this.#conflictWith([live]);
  }

  async #build(name: string): Promise<void> {
    try {
      await this.#createIndexes(name);
    } catch (error) {
      if (!hasCode(error, ...conflictCodes)) throw error;
      const live = await listIndexes(this.#run.store.db, this.#definition.collection);
      const rivals = live.filter((index) => hasSameKey(index, this.#definition));
      if (rivals.length === 0) throw error;
      await this.#journal.noteIndex(null);
      throw this.#conflictWith(rivals);
    }
  }

  /** A raw command, since the driver's helper drops options that it does not know. */
  async #createIndexes(name: string): Promise<object> {
    const { store, server, lease, signal } = this.#run;
    const { collection, key, options } = this.#definition;
    // By default the server waits for every voting member, even a dead one.
    const quorum = isStandalone(server) ? {} : { commitQuorum: "majority" };
    const command = { createIndexes: collection, indexes: [{ key, name, ...options }], ...quorum };
    await lease.renew();
    const watch = setInterval(() => this.#reportProgress().catch(() => clearInterval(watch)), 1000);
    try {
      return await untilAborted(signal, store.db.command(command));
    } finally {
      clearInterval(watch);
    }
  }

  /** Needs the `clusterMonitor` role to see more than our own command. */
  async #reportProgress(): Promise<void> {
    const { store, onProgress } = this.#run;
    const { collection } = this.#definition;
    const stages = [
      { $currentOp: { allUsers: true, idleConnections: true } },
      { $match: { ns: `${store.db.databaseName}.${collection}`, "progress.total": { $gt: 0 } } },
    ];
    const admin = store.db.client.db("admin");
    const operation = await admin.aggregate(stages).next().catch(ignoring(ServerCode.unauthorized));
    const phase = /^Index Build: ([a-z ]+[a-z])(?: Index|:|$)/.exec(operation?.msg ?? "")?.[1] ?? "building";
    onProgress({ id: this.#journal.id, phase, done: operation?.progress.done, total: operation?.progress.total });
  }

  async #drop(name: string): Promise<void> {
    await this.#run.lease.renew();
    await this.#run.store.db
      .command({ dropIndexes: this.#definition.collection, index: name })
      .catch(ignoring(ServerCode.indexNotFound, ServerCode.namespaceNotFound));
  }

  #named(name: string): Promise<LiveIndex | undefined> {
    return findIndex(this.#run.store.db, this.#definition.collection, name);
  }

  #note(changes: Partial<IndexRecord>): Promise<void> {
    return this.#journal.noteIndex(indexRecordOf(this.#definition, changes));
  }

  #conflictWith(rivals: LiveIndex[]): Error {
    const found = rivals.map((index) => `\n  found:    ${describeIndex(index)}`).join("");
    const { collection } = this.#definition;
    return new Error(`${collection} has a conflicting index.\n  declared: ${describeIndex(this.#definition)}${found}`);
  }
}

const conflictCodes = [ServerCode.indexOptionsConflict, ServerCode.indexKeySpecsConflict];
