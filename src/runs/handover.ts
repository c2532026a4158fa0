// What a parked run needs beyond its transcript. It is deleted when the run is picked up or ends.
import { hash } from "node:crypto";
import { EncryptJWT, jwtDecrypt } from "jose";
import type { Caller } from "../access/caller.ts";
import type { Run, Spent } from "./run.ts";

export interface Handover {
  caller: Caller;
  spent: Spent;
}

const keyOf = (secret: string): Buffer => hash("sha256", `handover:${secret}`, "buffer");

export async function sealHandover({ plan, spent }: Run, secret: string | undefined): Promise<string> {
  const { token, ...caller } = plan.caller;
  const sealed =
    token && secret
      ? await new EncryptJWT({ token }).setProtectedHeader({ alg: "dir", enc: "A256GCM" }).encrypt(keyOf(secret))
      : undefined;
  return JSON.stringify({ caller, spent, sealed });
}

/** Rejects if the token was sealed with another secret. */
export async function openHandover(stored: string, secret: string | undefined): Promise<Handover> {
  const { sealed, ...handover }: Handover & { sealed?: string } = JSON.parse(stored);
  if (!sealed) return handover;
  const { payload } = await jwtDecrypt<{ token: string }>(sealed, keyOf(secret ?? ""));
  return { ...handover, caller: { ...handover.caller, token: payload.token } };
}
