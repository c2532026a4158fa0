// The operator's keys, and AES-256-GCM under them.
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import type { Settings } from "../../settings/settings.ts";

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

export interface Sealed {
  /** Names the key, and says nothing about it. */
  key_id: string;
  /** The nonce, the tag and the ciphertext, in base64url. */
  sealed: string;
}

export type KeySettings = Pick<Settings, "HARNESS_ENGINE_SECRET" | "HARNESS_ENGINE_SECRET_KEYS">;

const derive = (key: string, purpose: string, bytes: number): Buffer =>
  Buffer.from(hkdfSync("sha256", key, "harness-engine secrets", purpose, bytes));

export class Keyring {
  /** The first is the one that a rotation moves to. */
  readonly ids: string[];
  readonly #keys: Map<string, Buffer>;

  constructor({ HARNESS_ENGINE_SECRET_KEYS: listed = [], HARNESS_ENGINE_SECRET: fallback }: KeySettings) {
    const keys = fallback ? [...listed, fallback] : listed;
    this.#keys = new Map(keys.map((key) => [derive(key, "id", 6).toString("hex"), derive(key, "encryption", 32)]));
    this.ids = [...this.#keys.keys()];
  }

  /** `context` is authenticated and not stored: the text opens only with the same one. */
  seal(keyId: string, text: string, context: string): Sealed {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#keys.get(keyId) as Buffer, nonce).setAAD(Buffer.from(context));
    const body = Buffer.concat([cipher.update(text), cipher.final()]);
    return { key_id: keyId, sealed: Buffer.concat([nonce, cipher.getAuthTag(), body]).toString("base64url") };
  }

  /** Undefined if this replica lacks the key, or if the text or its context has been altered. */
  open({ key_id, sealed }: Sealed, context: string): string | undefined {
    const key = this.#keys.get(key_id);
    if (!key) return undefined;
    try {
      const bytes = Buffer.from(sealed, "base64url");
      const decipher = createDecipheriv("aes-256-gcm", key, bytes.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(context)).setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }
}
