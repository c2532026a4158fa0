// What a document's `notify` needs of the binder when it is saved, and gets from the lender when a notice is sent.
import type { BindingFinding, Needs } from "../access/secrets/binder.ts";
import type { Entitlements } from "../access/secrets/lender.ts";
import type { ListedAuthority, Outlet } from "../access/secrets/places.ts";
import { isJsonObject } from "../common/exact-json.ts";
import { digest } from "../common/hash.ts";
import { type Authority, formatAuthority, parseAuthority } from "../domain/network.ts";
import { authorityOfUrl, type NotifyTarget, storedTargetSchema } from "../domain/notify.ts";
import { isOneSecret, secretsIn } from "../domain/secrets.ts";
import { looksPublic } from "../network/public-address.ts";

type Address = Pick<NotifyTarget, "url" | "secret" | "host">;

/** Names one target of one document, wherever it stands in the list. `holder` is from `holderKey`. */
export const targetId = (holder: string, { url, format }: NotifyTarget): string =>
  digest([holder, url, format], "base64url").slice(0, 22);

const entriesOf = (notify: unknown): unknown[] => [notify ?? []].flat();

/** The valid targets in a stored `notify`. */
export function targetsOf(notify: unknown): NotifyTarget[] {
  return entriesOf(notify).flatMap((entry) => storedTargetSchema.safeParse(entry).data ?? []);
}

/** Leave to reach a private host covers this one URL, and neither another path nor the agent's sandbox. */
function authorityOf({ url, host }: Address): ListedAuthority | undefined {
  const authority = host ? parseAuthority(host) : authorityOfUrl(url);
  return authority && { ...authority, only: url };
}

function outletsOf(address: Address, at: number): { url: Outlet; secret: Outlet } {
  const { url, secret = "", host } = address;
  const common = { destination: ["notify", url, host], authority: authorityOf(address) };
  return {
    url: { ...common, path: ["notify", at, "url"], template: url, isAddress: isOneSecret(url) && !host },
    secret: { ...common, path: ["notify", at, "secret"], template: secret },
  };
}

/**
 * `notify` need not be valid. If a faulty stored one counted as empty, whoever repaired it would seem to add every
 * target, and would bind with their own rights what another writer had put there.
 */
export function needsOfTargets(notify: unknown): Required<Needs> {
  const text = (value: unknown): string | undefined => (typeof value === "string" ? value.trim() : undefined);
  const addresses = entriesOf(notify).map((entry): Address => {
    const { url, secret, host } = isJsonObject(entry) ? entry : { url: entry, secret: "", host: "" };
    return { url: text(url) ?? "", secret: text(secret), host: text(host) };
  });
  return {
    outlets: addresses.flatMap((address, at) => Object.values(outletsOf(address, at))),
    hosts: addresses.flatMap((address, at) => {
      const authority = authorityOf(address);
      return authority ? [{ ...authority, path: ["notify", at, address.host ? "host" : "url"] }] : [];
    }),
  };
}

export function withTargets({ outlets, hosts = [] }: Needs, notify: unknown): Needs {
  const more = needsOfTargets(notify);
  return { outlets: [...outlets, ...more.outlets], hosts: [...hosts, ...more.hosts] };
}

/** What is wrong or unwise in valid targets, besides their secrets and private hosts. */
export function targetFindings(targets: readonly NotifyTarget[] = []): BindingFinding[] {
  return targets.flatMap(({ url, format, secret }, at): BindingFinding[] => {
    const [path, isPlain] = [["notify", at, "url"], secretsIn(url).length === 0];
    if (/^http:/i.test(url) && looksPublic(authorityOfUrl(url)?.host ?? "")) {
      return [{ code: "invalid_field", path, message: "Use https:// for a public host." }];
    }
    if (isPlain && format !== "standard") {
      const message = `Whoever can read this URL can post to its channel. Store it as a secret, and write \${secret:NAME}.`;
      return [{ code: "plain_credential", path, message, warning: true }];
    }
    const message = "Without `secret` it is not signed, so the receiver cannot tell who sent it.";
    return isPlain && !secret ? [{ code: "unsigned", path: ["notify", at, "secret"], message, warning: true }] : [];
  });
}

export interface Destination {
  url: string;
  mayBeNonPublic: boolean;
  signingKey?: Buffer;
}

const isAt = (actual: Authority, { host, port }: Authority): boolean =>
  actual.host === host && (port ? actual.port === port : actual.port === 80 || actual.port === 443);

/** Where a target's requests go at this moment, or why none may be sent. A refusal holds no secret. */
export function destinationOf(target: NotifyTarget, at: number, rights: Entitlements): Destination | string {
  const outlets = outletsOf(target, at);
  const { refusal, fill } = rights.borrow([outlets.url, outlets.secret]);
  if (refusal) return refusal;
  const [url, key] = [fill(outlets.url).trim(), fill(outlets.secret).trim()];
  const [actual, listed] = [authorityOfUrl(url), authorityOf(target)];
  if (!actual || !URL.canParse(url)) return "The secret in its `url` does not make an HTTPS URL";
  if (listed && !isAt(actual, listed))
    return `The secret in its \`url\` names another host than ${formatAuthority(listed)}`;
  const mayBeNonPublic = listed !== undefined && rights.mayBeNonPublic(listed);
  if (/^http:/i.test(url) && !mayBeNonPublic) return "Plain HTTP is sent only to a host that an admin has added";
  if (!target.secret) return { url, mayBeNonPublic };
  const [, base64] = /^(?:whsec_)?((?:[A-Za-z\d+/]{4}){4,}(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?)$/.exec(key) ?? [];
  if (!base64) return "Its signing secret is not `whsec_` and a key in base64";
  return { url, mayBeNonPublic, signingKey: Buffer.from(base64, "base64") };
}
