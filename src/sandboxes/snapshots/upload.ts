// A snapshot on its way into the store, from a sender that is not trusted. Hashes and sizes are worked out here.
import { hashOfPack, idOf, MAX_ENTRIES, type Manifest, PACK_BYTES, tooManyBytes } from "./format.ts";
import type { Owner, Snapshot, SnapshotStore, StoredPack } from "./store.ts";

/** What the index may take for each entry, compressed. */
const INDEX_BYTES_PER_ENTRY = 128;
/** For the index's layers, and for small packs that have not been merged yet. */
const SPARE_PACKS = 200;

/** The manifest names a pack that was neither sent nor in the base. */
export class UnknownPackError extends Error {}

export class Upload {
  readonly #packs: Map<string, StoredPack>;
  readonly #written: StoredPack[] = [];
  readonly #sent = { packs: 0, bytes: 0 };

  /** `maxBytes` is the limit on the folder. The packs of `base`, which is the owner's, need not be sent. */
  constructor(
    private readonly store: SnapshotStore,
    private readonly owner: Owner,
    private readonly maxBytes: number,
    base?: Snapshot,
  ) {
    this.#packs = new Map(base?.packs.map((pack) => [pack.hash, pack]));
  }

  async add(bytes: Buffer): Promise<void> {
    this.#sent.packs++;
    this.#sent.bytes += bytes.length;
    this.#requireWithinLimit(this.#sent.packs, this.#sent.bytes);
    const hash = hashOfPack(bytes);
    if (this.#packs.has(hash)) return;
    const pack = await this.store.writePack(this.owner, hash, bytes);
    this.#written.push(pack);
    this.#packs.set(hash, pack);
  }

  /** Call it, and `abandon`, only once every `add` has settled. */
  async commit({ index, content }: Manifest): Promise<string> {
    const named = [...index, ...content];
    const packs = [...new Set(named)].map((hash) => this.#packs.get(hash));
    if (!packs.every((pack) => pack !== undefined)) throw new UnknownPackError("It names a pack that was not sent");
    this.#requireWithinLimit(
      named.length,
      packs.reduce((sum, { size }) => sum + size, 0),
    );
    const id = idOf({ index, content });
    const isNew = await this.store.add(this.owner, { id, index, content, packs });
    const used = new Set(isNew ? packs : []);
    await this.store.discard(
      this.owner,
      this.#written.splice(0).filter((pack) => !used.has(pack)),
    );
    return id;
  }

  abandon(): Promise<void> {
    return this.store.discard(this.owner, this.#written.splice(0));
  }

  /** A folder within the limit never fails this: at least half of each pack is in use, and few packs are small. */
  #requireWithinLimit(packs: number, bytes: number): void {
    const mostBytes = 2 * this.maxBytes + Math.min(this.maxBytes + PACK_BYTES, MAX_ENTRIES * INDEX_BYTES_PER_ENTRY);
    const mostPacks = SPARE_PACKS + mostBytes / (PACK_BYTES / 4);
    if (bytes > mostBytes || packs > mostPacks) throw tooManyBytes(this.maxBytes);
  }
}
