// What the replica that carries a run on needs beyond the journal. It is removed as soon as one has picked the run up.
import { hash } from "node:crypto";
import { decodeJwt, EncryptJWT, errors, jwtDecrypt } from "jose";
import type { Caller } from "../domain/caller.ts";
import type { Usage } from "../domain/model.ts";
import type { Conversation } from "../journal/conversation.ts";
import { entryId } from "../journal/entry.ts";
import type { Journal } from "../journal/journal.ts";

export interface Handover {
  caller: Caller;
  /** By this run. The turn's totals are in the journal. */
  spent: { usage: Usage };
}

interface Unsealing {
  /** If the operator has changed the secret since, go on without the caller's token. */
  mayLoseToken?: boolean;
}

export class Handovers {
  /** Without the operator's `secret`, a caller's token cannot be stored, and stays behind. */
  constructor(
    private readonly journal: Journal,
    private readonly secret: string | undefined,
  ) {}

  async seal({ caller: { token, ...caller }, spent }: Handover): Promise<string> {
    const sealed =
      token && this.secret
        ? await new EncryptJWT({ token }).setProtectedHeader({ alg: "dir", enc: "A256GCM" }).encrypt(this.#key())
        : undefined;
    return JSON.stringify({ caller, spent, sealed });
  }

  /** The one on the conversation's last entry, if it is still there. */
  async read({ key, head }: Conversation, options?: Unsealing): Promise<Handover | undefined> {
    const [entry] = await this.journal.find({ where: { _id: entryId(key, head) }, fields: ["handover"] });
    return entry?.handover ? this.unseal(entry.handover, options) : undefined;
  }

  /** Rejects if it was sealed with another secret, unless `mayLoseToken`. */
  async unseal(text: string, { mayLoseToken }: Unsealing = {}): Promise<Handover> {
    const { sealed, ...handover }: Handover & { sealed?: string } = JSON.parse(text);
    if (!sealed) return handover;
    try {
      const { payload } = await jwtDecrypt<{ token: string }>(sealed, this.#key());
      return { ...handover, caller: { ...handover.caller, token: payload.token } };
    } catch (error) {
      if (mayLoseToken && error instanceof errors.JOSEError) return handover;
      throw error;
    }
  }

  /** The token of the caller whose turn has paused, if it was kept and has not expired. */
  async tokenAt(paused: Conversation): Promise<string | undefined> {
    const token = (await this.read(paused, { mayLoseToken: true }))?.caller.token;
    return token && (decodeJwt(token).exp ?? Infinity) * 1000 > Date.now() ? token : undefined;
  }

  /** `left` is the conversation as it stood while its run waited. */
  forget(left: Conversation): Promise<void> {
    return this.journal.strip(left.key, left.head, left.head, ["handover"]);
  }

  #key(): Buffer {
    return hash("sha256", `handover:${this.secret ?? ""}`, "buffer");
  }
}
