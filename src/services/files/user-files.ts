import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import type { FileContent, Files } from "../../files/files.ts";
import type { PublicNamespace } from "../../files/namespace.ts";
import type { NamespaceGuard } from "../../files/namespace-guard.ts";
import { writerOf } from "../../files/writers.ts";

const notFound = (): EngineError => new EngineError(404, "File not found");

/** Agents' files, as users read and write them outside a turn. */
export class UserFiles {
  constructor(private readonly parts: { files: Files; guard: NamespaceGuard }) {}

  /** Every path, in alphabetical order. */
  async list(caller: Caller, namespace: PublicNamespace): Promise<string[]> {
    await this.parts.guard.require(caller, namespace, "read");
    return (await this.parts.files.list(namespace)).map(({ path }) => path).sort();
  }

  async open(caller: Caller, namespace: PublicNamespace, path: string): Promise<FileContent> {
    await this.parts.guard.require(caller, namespace, "read");
    const file = await this.parts.files.open(namespace, path);
    if (!file) throw notFound();
    return file;
  }

  async write(caller: Caller, namespace: PublicNamespace, path: string, content: string): Promise<void> {
    await this.parts.guard.require(caller, namespace, "create");
    await this.parts.files.write(namespace, path, content, { writers: [writerOf(caller)] });
  }

  async delete(caller: Caller, namespace: PublicNamespace, path: string): Promise<void> {
    await this.parts.guard.require(caller, namespace, "delete");
    if (!(await this.parts.files.delete(namespace, path))) throw notFound();
  }

  /** Resolves to how many there were. */
  async deleteAll(caller: Caller, namespace: PublicNamespace): Promise<number> {
    await this.parts.guard.require(caller, namespace, "clear");
    return this.parts.files.deleteNamespace(namespace);
  }
}
