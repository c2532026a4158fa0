// Tells which requests may change something, and which of those an agent lets through without an approval.
import { isUnattended } from "../../domain/network.ts";
import { headerOf, type SandboxRequest, splitUrl } from "./host.ts";

const READS = new Set(["GET", "HEAD", "OPTIONS"]);
const OVERRIDING_HEADER = /^x[-_](http[-_])?method([-_]override)?$/i;
/** Rails, Laravel and Symfony take the method from this field of a query, a form or a JSON body. */
const OVERRIDING_FIELD = /(?:^|[?&;"]|name=)[_.]method(?:=|"|\r)/i;

const unescaped = (text: string): string =>
  text.replace(/(?:%|\\u00)([2-7][\da-f])/gi, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));

/** Many servers act on another method than the request's own, if it asks them to. */
function overridesMethod({ url, headers }: SandboxRequest): boolean {
  return headers.some(([name]) => OVERRIDING_HEADER.test(name)) || OVERRIDING_FIELD.test(unescaped(url));
}

/** Git clones and fetches with a POST. */
function isGitFetch(request: SandboxRequest): boolean {
  const { path } = splitUrl(request.url);
  return (
    /^[^?;]*\/git-upload-pack$/.test(path) &&
    headerOf(request, "content-type") === "application/x-git-upload-pack-request" &&
    isUnattended(["POST /**"], request.method, path)
  );
}

export function isWrite(request: SandboxRequest): boolean {
  return overridesMethod(request) || !(READS.has(request.method) || isGitFetch(request));
}

/** `lines` are a host's `unattended`. */
export function mayGoUnattended(lines: readonly string[], request: SandboxRequest): boolean {
  return (
    isUnattended(lines, request.method, splitUrl(request.url).path) &&
    !overridesMethod(request) &&
    !OVERRIDING_FIELD.test(unescaped(request.body.toString("latin1")))
  );
}
