// A snapshot's list of entries. It is a stack of layers, each of which says what has changed since those below it, so
// that a save writes only what is new. A layer is one line of JSON, in as many packs as that takes.
import { z } from "zod";
import { MAX_ENTRIES, PACK_BYTES, type PackSource, packHashSchema } from "../format.ts";
import {
  type Chunk,
  type Entries,
  type Entry,
  KEPT_MODES,
  KINDS,
  newEntry,
  type Pack,
  parentOf,
  sizeOf,
} from "./entries.ts";
import { type PackWriter, readPacks } from "./packs.ts";
import type { Filter } from "./survey.ts";

const NEWLINE = 0x0a;
/** A layer with fewer paths is always merged into the next. */
const SMALL_LAYER = 32;

export interface Layer {
  packs: string[];
  /** Those that it describes or removes. */
  paths: string[];
}

/** Several times as fast as `z.array`, which a restore would notice. */
const column = <Value>(fits: (value: unknown) => boolean): z.ZodType<Value[]> =>
  z.custom<Value[]>((values) => Array.isArray(values) && values.every(fits));
const texts = column<string>((value) => typeof value === "string");
const naturals = column<number>((value) => Number.isInteger(value) && (value as number) >= 0);

/** Columns, which are smaller and quicker to read than rows. Each entry takes the next `chunkCounts[i]` chunks. */
const layerSchema = z.object({
  removed: texts,
  paths: texts,
  kinds: column<Entry["kind"]>((value) => KINDS.includes(value as Entry["kind"])),
  modes: naturals,
  mtimes: naturals,
  targets: texts,
  chunkCounts: naturals,
  chunkHashes: texts,
  /** Positions in `packs`. */
  chunkPacks: naturals,
  chunkOffsets: naturals,
  chunkLengths: naturals,
  packs: z.array(z.object({ hash: packHashSchema, size: z.int() })),
});
type StoredLayer = z.output<typeof layerSchema>;

export const damaged = (why: string): Error => new Error(`The snapshot is damaged: ${why}`);

function encode(removed: string[], paths: string[], entries: Entry[]): StoredLayer {
  const chunks = entries.flatMap((entry) => entry.chunks ?? []);
  const packs = [...new Set(chunks.map(({ pack }) => pack))];
  const positions = new Map(packs.map((pack, position) => [pack, position]));
  return {
    removed,
    paths,
    kinds: entries.map(({ kind }) => kind),
    modes: entries.map(({ mode }) => mode),
    mtimes: entries.map(({ mtime }) => mtime),
    targets: entries.map(({ target }) => target),
    chunkCounts: entries.map(({ chunks }) => chunks?.length ?? 0),
    chunkHashes: chunks.map(({ hash }) => hash),
    chunkPacks: chunks.map(({ pack }) => positions.get(pack) as number),
    chunkOffsets: chunks.map(({ offset }) => offset),
    chunkLengths: chunks.map(({ length }) => length),
    packs,
  };
}

/**
 * Gives `layers` with one more, for the paths in `changed`. Layers that are not much larger than the new one are
 * merged into it. That keeps their number logarithmic, and a large one is seldom written again.
 */
export async function addLayer(
  layers: readonly Layer[],
  changed: Iterable<string>,
  entryAt: (path: string) => Entry | undefined,
  writer: PackWriter,
): Promise<Layer[]> {
  const [below, paths] = [[...layers], new Set(changed)];
  for (let top = below.at(-1); top && top.paths.length <= Math.max(SMALL_LAYER, 2 * paths.size); top = below.at(-1)) {
    for (const path of top.paths) paths.add(path);
    below.pop();
  }
  const present = [...paths].filter(entryAt);
  const removed = below.length > 0 ? [...paths].filter((path) => !entryAt(path)) : [];
  const line = Buffer.from(`${JSON.stringify(encode(removed, present, present.map(entryAt) as Entry[]))}\n`);
  const packs: string[] = [];
  for (let at = 0; at < line.length; at += PACK_BYTES)
    packs.push(await writer.send(line.subarray(at, at + PACK_BYTES)));
  return [...below, { packs, paths: present.concat(removed) }];
}

const cutShort = (): Error => damaged("its index is cut short");

/** `known` makes one object of a pack that several layers name. */
function apply(layer: StoredLayer, entries: Entries, known: Map<string, Pack>): void {
  const { paths, kinds, modes, mtimes, targets, chunkCounts, chunkHashes, chunkPacks, chunkOffsets, chunkLengths } =
    layer;
  const isWhole =
    [kinds, modes, mtimes, targets, chunkCounts].every(({ length }) => length === paths.length) &&
    [chunkPacks, chunkOffsets, chunkLengths].every(({ length }) => length === chunkHashes.length) &&
    chunkPacks.every((position) => position < layer.packs.length);
  if (!isWhole) throw cutShort();
  for (const pack of layer.packs) if (!known.has(pack.hash)) known.set(pack.hash, pack);
  const packs = layer.packs.map(({ hash }) => known.get(hash));
  const chunks = chunkHashes.map(
    (hash, at) =>
      ({ hash, pack: packs[chunkPacks[at] as number], offset: chunkOffsets[at], length: chunkLengths[at] }) as Chunk,
  );
  for (const path of layer.removed) entries.delete(path);
  let next = 0;
  kinds.forEach((kind, at) => {
    const own = chunks.slice(next, next + (chunkCounts[at] as number));
    next += own.length;
    const mode = (modes[at] as number) & KEPT_MODES[kind];
    const entry = newEntry(kind, mode, mtimes[at] as number, sizeOf(own), targets[at] as string);
    entry.chunks = own;
    entries.set(paths[at] as string, entry);
  });
}

/** An empty name, `.` or `..`, a NUL, or a character that is no byte. */
const MALFORMED = /(?:^|\/)\.{0,2}(?:\/|$)|[\0\u0100-\uffff]/;

/** Whoever wrote the snapshot may have meant harm. If each entry lies in a real folder of it, none lies outside. */
function requireContained(entries: Entries, includes: Filter): void {
  if (entries.size > MAX_ENTRIES) throw damaged("it has too many entries");
  let lastParent = "";
  entries.forEach(({ kind, target }, path) => {
    const parent = parentOf(path);
    const isInFolder = parent === lastParent || parent === "" || entries.get(parent)?.kind === "folder";
    const isInside = isInFolder && !MALFORMED.test(path) && includes(path);
    lastParent = parent;
    if (!isInside || (kind === "hardlink" && entries.get(target)?.kind !== "file")) {
      throw damaged(`${JSON.stringify(path)} leads out of the folder`);
    }
  });
}

export async function readIndex(
  hashes: readonly string[],
  source: PackSource,
  includes: Filter,
): Promise<{ entries: Entries; layers: Layer[] }> {
  const entries: Entries = new Map();
  const layers: Layer[] = [];
  const known = new Map<string, Pack>();
  let parts: [hash: string, bytes: Buffer][] = [];
  for await (const part of readPacks(source, hashes)) {
    parts.push(part);
    if (part[1].at(-1) !== NEWLINE) continue;
    const layer = layerSchema.parse(JSON.parse(Buffer.concat(parts.map(([, bytes]) => bytes)).toString()));
    apply(layer, entries, known);
    layers.push({ packs: parts.map(([hash]) => hash), paths: layer.paths.concat(layer.removed) });
    parts = [];
  }
  if (parts.length > 0) throw cutShort();
  requireContained(entries, includes);
  return { entries, layers };
}
