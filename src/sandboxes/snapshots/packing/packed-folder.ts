// Turns a folder into a snapshot and back, at the cost of what has changed since it last did either.
// Its calls to the disk block, since one through the thread pool costs many times as much: keep it out of the engine.

import { chmodSync, mkdirSync } from "node:fs";
import { removeTreeSync } from "../../../common/remove-tree.ts";
import { idOf, type Manifest, type PackSink, type PackSource, tooManyBytes } from "../format.ts";
import { ContentWriter, type ForEachEntry, usageOf, wastefulPacks } from "./contents.ts";
import {
  CHUNK_BYTES,
  type Chunk,
  type Entries,
  type Entry,
  type Locate,
  locator,
  looksAlike,
  type Pack,
  parentOf,
  takeStamp,
} from "./entries.ts";
import { addLayer, type Layer, readIndex } from "./index-layers.ts";
import { PackWriter } from "./packs.ts";
import { type Differences, type Filter, Surveyor } from "./survey.ts";
import { unpack } from "./unpack.ts";

/** The snapshot that the folder was last saved as, or restored from. */
interface Known {
  id?: string;
  entries: Entries;
  layers: Layer[];
  /** The packs and chunks that the entries use, once a save has needed them. Some chunks may be out of date. */
  contents?: { packs: Set<Pack>; chunks: Map<string, Chunk> };
}

/** Undefined stands for a removal. */
type Changes = Map<string, Entry | undefined>;

const nothing = (): Known => ({ entries: new Map(), layers: [] });

function contentsOf(entries: Entries): NonNullable<Known["contents"]> {
  const [packs, chunks] = [new Set<Pack>(), new Map<string, Chunk>()];
  for (const entry of entries.values()) {
    for (const chunk of entry.chunks ?? []) {
      packs.add(chunk.pack);
      chunks.set(chunk.hash, chunk);
    }
  }
  return { packs, chunks };
}

const hasSameChunks = ({ chunks: a = [] }: Entry, { chunks: b = [] }: Entry): boolean =>
  a.length === b.length && a.every(({ hash }, at) => hash === b[at]?.hash);

/** One save or restore at a time. */
export class PackedFolder {
  readonly #locate: Locate;
  readonly #surveyor: Surveyor;
  #known = nothing();

  /** What `includes` turns down is neither saved nor touched by a restore. */
  constructor(
    private readonly root: string,
    private readonly includes: Filter = () => true,
  ) {
    this.#locate = locator(root);
    this.#surveyor = new Surveyor(this.#locate, includes);
  }

  /**
   * Resolves to undefined, having sent nothing, if the folder still equals `base`. The packs of `base` are not sent
   * again, if that is what the folder was last saved as or restored from. Programs may be running in the folder.
   */
  async save(sink: PackSink, maxBytes: number, base?: string): Promise<Manifest | undefined> {
    const known = base !== undefined && base === this.#known.id ? this.#known : nothing();
    const unlocked = new Map<string, number>();
    try {
      const differences = this.#surveyor.survey(known.entries, { needs: 0o500, unlocked, maxBytes });
      if (known.id && differences.found.size + differences.missing.length === 0) return undefined;
      return await this.#pack(known, differences, new PackWriter(sink), maxBytes);
    } finally {
      for (const [path, mode] of [...unlocked].reverse()) chmodSync(this.#locate(path), mode);
    }
  }

  /** Makes the folder equal to the snapshot, or empties it. Only packs with something that it lacks are fetched. */
  async restore(source: PackSource, manifest?: Manifest, maxBytes?: number): Promise<void> {
    const known = this.#known;
    const id = manifest && idOf(manifest);
    const wanted =
      id && id === known.id ? known : { id, ...(await readIndex(manifest?.index ?? [], source, this.includes)) };
    if (maxBytes && [...wanted.entries.values()].reduce((sum, { size }) => sum + size, 0) > maxBytes) {
      throw tooManyBytes(maxBytes);
    }
    mkdirSync(this.root, { recursive: true });
    const unlocked = new Map<string, number>();
    const { found, missing, special } = this.#surveyor.survey(known.entries, { needs: 0o700, unlocked });
    if (wanted === known && found.size + missing.length + special.length + unlocked.size === 0) return;

    const present = new Map(known.entries);
    for (const path of missing) present.delete(path);
    for (const [path, entry] of found) present.set(path, entry);
    // If this fails half way, nothing is known of the folder.
    this.#known = nothing();
    for (const path of special) removeTreeSync(this.#locate(path));
    await unpack(this.#locate, present, wanted.entries, [...unlocked.keys(), ...special.map(parentOf)], source);
    this.#known = wanted;
  }

  /** `known` changes only once every pack has arrived. */
  async #pack(
    known: Known,
    { found, missing }: Differences,
    writer: PackWriter,
    maxBytes: number,
  ): Promise<Manifest | undefined> {
    const { entries } = known;
    known.contents ??= contentsOf(entries);
    const { chunks } = known.contents;
    const stored = new Set(known.contents.packs);
    const contents = new ContentWriter(writer, chunks, stored, maxBytes);
    const changes: Changes = new Map(missing.map((path) => [path, undefined]));
    let hasVanished = false;
    const store = async (path: string): Promise<Entry | undefined> => {
      const entry = await contents.store(this.#locate(path));
      hasVanished ||= !entry;
      changes.set(path, entry);
      return entry;
    };
    for (const [path, seen] of found) {
      changes.set(path, seen);
      const [before, entry] = [entries.get(path), seen.kind === "file" ? await store(path) : seen];
      if (!entry || !before || !looksAlike(entry, before) || !hasSameChunks(entry, before)) continue;
      changes.delete(path);
      takeStamp(before, entry);
    }
    if (known.id && changes.size === 0) return undefined;

    const entryAt = (path: string): Entry | undefined => (changes.has(path) ? changes.get(path) : entries.get(path));
    const forEachEntry: ForEachEntry = (visit) => {
      entries.forEach((entry, path) => void (changes.has(path) || visit(entry, path)));
      changes.forEach((entry, path) => void (entry && visit(entry, path)));
    };
    let usage = usageOf(forEachEntry);
    const wasteful = wastefulPacks(usage, stored);
    if (wasteful.size > 0) {
      for (const pack of wasteful) stored.delete(pack);
      const moving: string[] = [];
      forEachEntry(({ chunks }, path) => chunks?.some(({ pack }) => wasteful.has(pack)) && moving.push(path));
      for (const path of moving) await store(path);
      usage = usageOf(forEachEntry);
    }
    // A running program may have removed a file since the survey, and left another name of it.
    if (hasVanished)
      forEachEntry(({ kind, target }, path) => kind === "hardlink" && !entryAt(target) && changes.set(path, undefined));
    await writer.seal();
    const layers = await addLayer(known.layers, changes.keys(), entryAt, writer);
    await writer.finish();

    for (const [path, entry] of changes) {
      if (entry) entries.set(path, entry);
      else entries.delete(path);
    }
    const packs = new Set(usage.keys());
    const manifest = { index: layers.flatMap((layer) => layer.packs), content: [...packs].map(({ hash }) => hash) };
    const isMostlyStale = chunks.size > 2 * entries.size + (2 * maxBytes) / CHUNK_BYTES;
    this.#known = {
      id: idOf(manifest),
      entries,
      layers,
      contents: isMostlyStale ? undefined : { packs, chunks },
    };
    return manifest;
  }
}
