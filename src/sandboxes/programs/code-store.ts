// Keeps programs' code as snapshots. An upload is its sender's until a save gives an agent a copy, since the agent may
// not exist before that save.
import { EngineError } from "../../common/errors.ts";
import { hashOfPack } from "../snapshots/format.ts";
import type { Owner, SnapshotStore, StoredPack } from "../snapshots/store.ts";
import { packCode, unpackCode } from "./code-archive.ts";
import { type CodeFiles, codeIdOf } from "./code-files.ts";

/** For each user. An older one makes way. */
const UPLOADS_KEPT = 16;

export class CodeStore {
  constructor(private readonly snapshots: SnapshotStore) {}

  /** Resolves to the code's id. */
  async upload(uploader: string, files: CodeFiles): Promise<string> {
    const { snapshots } = this;
    const [owner, id] = [{ uploader }, codeIdOf(files)];
    const packs: StoredPack[] = [];
    const manifest = await packCode(files, async (bytes) => {
      packs.push(await snapshots.writePack(owner, hashOfPack(bytes), bytes));
    });
    if (!(await snapshots.add(owner, { id, ...manifest, packs }))) await snapshots.discard(owner, packs);
    await snapshots.drop(owner, (await snapshots.list(owner)).slice(UPLOADS_KEPT));
    return id;
  }

  async has(owner: Owner, id: string): Promise<boolean> {
    return (await this.snapshots.get(owner, id)) !== undefined;
  }

  /** Resolves to undefined unless the owner has this code. */
  async read(owner: Owner, id: string): Promise<CodeFiles | undefined> {
    const snapshot = await this.snapshots.get(owner, id);
    // The result of a setup is an agent's snapshot too, but a sandbox wrote it. Its id is never in this form.
    if (!snapshot || !/^[\da-f]{64}$/.test(id)) return undefined;
    return unpackCode(snapshot, async (hash) => {
      const bytes = await this.snapshots.readPack(snapshot.packs.find((pack) => pack.hash === hash) as StoredPack);
      return bytes ?? Promise.reject(new EngineError(409, "The code was deleted while it was read"));
    });
  }
}
