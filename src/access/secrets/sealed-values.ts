// JSON values that the engine keeps in the vault for itself. They are encrypted and rotated as secrets are, but no
// list shows them and no `${secret:NAME}` can name one.
import { keptPrefix, type SecretRecord, type Vault } from "./vault.ts";

export class SealedValues<Value> {
  readonly #prefix: string;

  /** Values that have a `subject` are deleted when that user is removed. */
  constructor(
    private readonly vault: Vault,
    kind: string,
    subject?: string,
  ) {
    this.#prefix = `${keptPrefix(subject)}${kind}/`;
  }

  /** Undefined also if it was encrypted with a key that has been lost. */
  async get(id: string): Promise<Value | undefined> {
    return this.#open(await this.vault.at(this.#prefix + id));
  }

  async list(): Promise<Value[]> {
    return (await this.vault.under(this.#prefix)).flatMap((record) => this.#open(record) ?? []);
  }

  /**
   * Stores what `change` makes of the value, or deletes it for undefined. If another writer comes between, `change` is
   * called again. Resolves to the value that it last got.
   */
  async change(id: string, change: (value: Value | undefined) => Value | undefined): Promise<Value | undefined> {
    for (;;) {
      const record = await this.vault.at(this.#prefix + id);
      const before = this.#open(record);
      const after = change(before);
      if (after === before || (await this.vault.swap(this.#prefix + id, record, JSON.stringify(after)))) return before;
    }
  }

  #open(record: SecretRecord | undefined): Value | undefined {
    const text = record && this.vault.open(record);
    return text === undefined ? undefined : JSON.parse(text);
  }
}
