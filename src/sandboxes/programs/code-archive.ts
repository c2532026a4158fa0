// A program's files as a snapshot, and back, in memory. The engine may open these packs because it wrote them itself.
import type { Manifest, PackSink, PackSource } from "../snapshots/format.ts";
import { CHUNK_BYTES, type Chunk, type Entries, hashOfChunk, newEntry } from "../snapshots/packing/entries.ts";
import { addLayer, readIndex } from "../snapshots/packing/index-layers.ts";
import { PackWriter, readPacks } from "../snapshots/packing/packs.ts";
import { type CodeFiles, type FileContent, foldersAbove, inPathOrder } from "./code-files.ts";

/** Every file has this time, in microseconds. Not 1970, since a zip file such as a wheel has no date before 1980. */
const MTIME = Date.UTC(2000, 0) * 1000;

/** A snapshot's paths have one character for each byte. */
const stored = (text: string): string => Buffer.from(text).toString("latin1");
const readable = (text: string): string => Buffer.from(text, "latin1").toString();

export async function packCode(files: CodeFiles, sink: PackSink): Promise<Manifest> {
  const writer = new PackWriter(sink);
  const entries: Entries = new Map();
  for (const [path, file] of inPathOrder(files)) {
    for (const folder of foldersAbove(stored(path))) entries.set(folder, newEntry("folder", 0o755, MTIME, 0, ""));
    if ("link" in file) {
      entries.set(stored(path), newEntry("symlink", 0, MTIME, 0, stored(file.link)));
      continue;
    }
    const chunks: Chunk[] = [];
    for (let at = 0; at < file.bytes.length; at += CHUNK_BYTES) {
      const bytes = file.bytes.subarray(at, at + CHUNK_BYTES);
      if (writer.lacksRoomFor(bytes.length)) await writer.flush();
      chunks.push(writer.add(hashOfChunk(bytes), bytes));
    }
    const entry = newEntry("file", file.isExecutable ? 0o755 : 0o644, MTIME, file.bytes.length, "");
    entries.set(stored(path), { ...entry, chunks });
  }
  await writer.seal();
  const layers = await addLayer([], entries.keys(), (path) => entries.get(path), writer);
  await writer.finish();
  return { index: layers.flatMap(({ packs }) => packs), content: [...writer.packs].map(({ hash }) => hash) };
}

export async function unpackCode({ index, content }: Manifest, source: PackSource): Promise<CodeFiles> {
  const { entries } = await readIndex(index, source, () => true);
  const packs = new Map<string, Buffer>();
  for await (const [hash, bytes] of readPacks(source, content)) packs.set(hash, bytes);
  const bytesOf = ({ pack, offset, length }: Chunk): Buffer =>
    (packs.get(pack.hash) as Buffer).subarray(offset, offset + length);
  const files = new Map<string, FileContent>();
  for (const [path, { kind, mode, target, chunks = [] }] of entries) {
    if (kind === "symlink") files.set(readable(path), { link: readable(target) });
    if (kind !== "file") continue;
    files.set(readable(path), { bytes: Buffer.concat(chunks.map(bytesOf)), isExecutable: (mode & 0o100) > 0 });
  }
  return files;
}
