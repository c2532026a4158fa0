// Tells which requests may change something, and which of those an agent lets through without an approval.
import { isUnattended } from "../../domain/network.ts";
import { headerOf, type SandboxRequest, splitUrl } from "./host.ts";

const READS = new Set(["GET", "HEAD", "OPTIONS"]);
const FLUSH_PACKET = Buffer.from("0000");
const OVERRIDING_HEADER = /^x[-_](http[-_])?method([-_]override)?$/i;
/** Rails, Laravel and Symfony take the method from this field of a query, a form or a JSON body. */
const OVERRIDING_FIELD = /(?:^|[?&;"]|name=)[_.]method(?:=|"|\r)/i;

const unescaped = (text: string): string =>
  text.replace(/(?:%|\\u00)([2-7][\da-f])/gi, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));

/** Many servers act on another method than the request's own, if it asks them to. */
function overridesMethod({ url, headers }: SandboxRequest): boolean {
  return headers.some(([name]) => OVERRIDING_HEADER.test(name)) || OVERRIDING_FIELD.test(unescaped(url));
}

function isGit(request: SandboxRequest, service: string): boolean {
  const { path } = splitUrl(request.url);
  return (
    path.endsWith(`/${service}`) &&
    !/[?;]/.test(path) &&
    headerOf(request, "content-type") === `application/x-${service}-request` &&
    isUnattended(["POST /**"], request.method, path)
  );
}

/** Git fetches with a POST. Before a large push it also sends one that names no ref, to see if it has to sign in. */
function isGitRead(request: SandboxRequest): boolean {
  const isEmptyPush = request.body.equals(FLUSH_PACKET) && isGit(request, "git-receive-pack");
  return isEmptyPush || isGit(request, "git-upload-pack");
}

export function isWrite(request: SandboxRequest): boolean {
  return overridesMethod(request) || !(READS.has(request.method) || isGitRead(request));
}

/** `lines` are a host's `unattended`. */
export function mayGoUnattended(lines: readonly string[], request: SandboxRequest): boolean {
  return (
    isUnattended(lines, request.method, splitUrl(request.url).path) &&
    !overridesMethod(request) &&
    !OVERRIDING_FIELD.test(unescaped(request.body.toString("latin1")))
  );
}
