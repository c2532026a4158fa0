// The places in a document that need a binding, and the signature that ties a binding to its place and its document.
import { createHmac } from "node:crypto";
import { digest } from "../../common/hash.ts";
import { incarnationOf, type Origin } from "../../domain/incarnation.ts";
import { type Authority, parseAuthority } from "../../domain/network.ts";
import { type Binding, bindingSchema } from "../../domain/secrets.ts";
import { isSameSecret } from "../same-secret.ts";
import type { ListedSecret } from "./vault.ts";

/** An agent, an MCP server or a budget. */
export interface Holder extends Pick<Origin, "created_at"> {
  type: "agent" | "mcp_server" | "budget";
  _id: string;
  harness_bindings?: readonly Binding[];
}

/** A text in a document that may hold `${secret:NAME}`, and where it is sent. */
export interface Outlet {
  /** The field, for messages. */
  path: (string | number)[];
  template: string;
  /** All that decides who receives the text, such as a host and a header's name. A binding ends if any of it changes. */
  destination: unknown[];
  /** Left out if the text goes to a process. */
  authority?: Authority;
  /** The text is a secret that is a whole URL, so it goes only to the host that it names itself. */
  isAddress?: boolean;
}

export interface ListedAuthority extends Authority {
  /** Leave to reach it is for this one use, such as a URL. Left out, it is for an agent's sandbox. */
  only?: string;
}

const placeOf = (...parts: unknown[]): string => digest(parts, "base64url");

export const secretPlace = ({ destination, template }: Outlet, reference: string): string =>
  placeOf("secret", destination, template, reference);

export const nonPublicPlace = ({ host, port, only }: ListedAuthority): string =>
  placeOf("non-public", host, port, ...(only ? [only] : []));

export function sign(key: string, holder: Holder, { place, secret, incarnation }: Omit<Binding, "proof">): Binding {
  const signed = JSON.stringify([holder.type, holder._id, incarnationOf(holder), place, secret, incarnation]);
  const proof = createHmac("sha256", key).update(signed).digest("base64url");
  return secret ? { place, secret, incarnation, proof } : { place, proof };
}

export const bindingAt = (holder: Holder | undefined, place: string): Binding | undefined =>
  holder?.harness_bindings?.find((binding) => binding.place === place);

export function isGenuine(key: string | undefined, holder: Holder | undefined, binding: Binding | undefined): boolean {
  if (!key || !holder || !binding) return false;
  return isSameSecret(sign(key, holder, binding).proof, binding.proof);
}

/** Why a secret's own `hosts` keep it from this outlet, if they do. */
export function hostFault({ hosts }: ListedSecret, { authority, isAddress }: Outlet): string | undefined {
  const isReceiver = (allowed: Authority | undefined): boolean =>
    allowed !== undefined && allowed.host === authority?.host && (allowed.port ?? 443) === (authority.port ?? 443);
  return !hosts || isAddress || hosts.map(parseAuthority).some(isReceiver)
    ? undefined
    : `may go only to ${hosts.join(", ")}`;
}

export const BIND_AGAIN = "Remove it, save, and add it again.";

/** From a stored document that has not been validated. Bindings that are malformed count as none. */
export function holderOf(type: Holder["type"], document: { _id: string }): Holder {
  const { _id, created_at, harness_bindings }: Omit<Holder, "type"> = document;
  return { type, _id, created_at, harness_bindings: bindingSchema.array().safeParse(harness_bindings).data };
}
