// The files that Dynamic Agents kept in GridFS. A namespace is copied when it is first used, and GridFS is left as it is.
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { digest } from "../../common/hash.ts";
import type { Log } from "../../common/log.ts";
import { expiryOf } from "../../files/expiry.ts";
import { Files } from "../../files/files.ts";
import type { FileNamespace } from "../../files/namespace.ts";
import { type Collection, type Store, StoreUnavailableError, type Where } from "../../store/store.ts";
import { Presence } from "./presence.ts";
import type { CaipeSettings } from "./settings.ts";

/** The bucket has no index on namespaces, so one in use is looked up only this often. */
const RECHECK_MILLISECONDS = 60_000;

interface OldFile {
  _id: string;
  uploadDate: Date;
  metadata: { key: string; expireAt?: Date };
}

/** What is older than `until` has been copied, so a file that was since edited or deleted here stays that way. */
interface Copied {
  _id: string;
  until: Date;
}

/** Early releases stored a list of lines. */
const storedValue = z.object({
  content: z.union([z.string(), z.array(z.string()).transform((lines) => lines.join("\n"))]),
});

function inNamespace(namespace: FileNamespace): Where<OldFile> {
  return Object.fromEntries(namespace.map((part, index) => [`metadata.namespace.${index}`, part]));
}

export class FilesWithGridFs extends Files {
  readonly #old: Collection<OldFile>;
  readonly #chunks: Collection<{ _id: string; files_id: string; n: number; data: Buffer }>;
  readonly #copied: Collection<Copied>;
  readonly #presence: Presence;
  readonly #copying = new LRUCache<string, Promise<void>>({ max: 10_000, ttl: RECHECK_MILLISECONDS });

  constructor(
    store: Store,
    settings: CaipeSettings,
    private readonly log: Log,
  ) {
    super(store, settings);
    const bucket = settings.GRIDFS_BUCKET_NAME;
    this.#old = store.collection(`${bucket}.files`);
    this.#chunks = store.collection(`${bucket}.chunks`);
    this.#copied = store.collection("harness_copied_namespaces");
    this.#presence = new Presence(store.collection(`${bucket}.files`), "uploadDate");
  }

  override list: Files["list"] = (namespace, ...rest) =>
    this.#copy(namespace).then(() => super.list(namespace, ...rest));
  override open: Files["open"] = (namespace, ...rest) =>
    this.#copy(namespace).then(() => super.open(namespace, ...rest));
  override read: Files["read"] = (namespace, ...rest) =>
    this.#copy(namespace).then(() => super.read(namespace, ...rest));
  override write: Files["write"] = (namespace, ...rest) =>
    this.#copy(namespace).then(() => super.write(namespace, ...rest));
  override delete: Files["delete"] = (namespace, ...rest) =>
    this.#copy(namespace).then(() => super.delete(namespace, ...rest));

  override async leftAt(namespace: FileNamespace): Promise<number | undefined> {
    if (!(await this.#mayHold(namespace))) return undefined;
    const [newest] = await this.#old.find({ where: inNamespace(namespace), sort: { uploadDate: -1 }, limit: 1 });
    return newest?.uploadDate.getTime();
  }

  /** Removes the old files too. */
  override async deleteNamespace(namespace: FileNamespace, writtenBy?: Date): Promise<number> {
    // Copying gives the count of the old files. But the copies would be newer than `writtenBy`, and so would stay.
    if (!writtenBy) await this.#copy(namespace);
    if (await this.#mayHold(namespace)) {
      for (const { _id } of await this.#old.find({ where: inNamespace(namespace), fields: [] })) {
        await this.#chunks.delete({ files_id: _id });
        await this.#old.delete({ _id });
      }
      await this.#copied.delete({ _id: digest(namespace, "base64url") });
    }
    return super.deleteNamespace(namespace, writtenBy);
  }

  async #mayHold(namespace: FileNamespace): Promise<boolean> {
    return namespace.length === 3 && this.#presence.check();
  }

  async #copy(namespace: FileNamespace): Promise<void> {
    if (!(await this.#mayHold(namespace))) return;
    const id = digest(namespace, "base64url");
    const copying = this.#copying.get(id) ?? this.#copyNewFiles(namespace, id);
    this.#copying.set(id, copying, { noUpdateTTL: true });
    await copying.catch((error: unknown) => {
      this.#copying.delete(id);
      throw error;
    });
  }

  async #copyNewFiles(namespace: FileNamespace, _id: string): Promise<void> {
    const found = await this.#old.find({ where: inNamespace(namespace), sort: { uploadDate: 1 } });
    // Skills are served from their own collection.
    const files = found.filter(({ metadata }) => !metadata.key.startsWith("/skills/"));
    const until = files.at(-1)?.uploadDate;
    const isCopied = async (date: Date): Promise<boolean> => ((await this.#copied.get(_id))?.until ?? 0) >= date;
    if (!until || (await isCopied(until))) return;
    for (const file of files) {
      // In this order: if another replica finishes first and a user edits the file, the write below is refused.
      const over = (await super.read(namespace, file.metadata.key))?.version ?? null;
      if (await isCopied(file.uploadDate)) continue;
      try {
        await super.write(namespace, file.metadata.key, await this.#contentOf(file), {
          over,
          expiresAt: expiryOf({ modified_at: file.uploadDate, expires_at: file.metadata.expireAt }, this.settings),
        });
      } catch (error) {
        if (error instanceof StoreUnavailableError) throw error;
        this.log.warn({ err: error, file: file._id }, "A file in GridFS could not be copied");
      }
    }
    await this.#copied.put({ _id, until });
  }

  async #contentOf({ _id }: OldFile): Promise<string> {
    const chunks = await this.#chunks.find({ where: { files_id: _id }, sort: { n: 1 } });
    return storedValue.parse(JSON.parse(Buffer.concat(chunks.map(({ data }) => data)).toString())).content;
  }
}
