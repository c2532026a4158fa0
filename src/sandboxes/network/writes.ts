// Tells which requests may change something, and which of those an agent lets through without an approval.
import { isUnattended } from "../../domain/network.ts";
import { headerOf, type SandboxRequest, splitUrl } from "./host.ts";

const READS = new Set(["GET", "HEAD", "OPTIONS"]);
const FLUSH_PACKET = Buffer.from("0000");
const MAX_PUSHED_REFS = 1000;
/** The old commit, the new one and the ref. The first such line ends with the client's capabilities. */
const PUSH_COMMAND = /^([\da-f]{40,64}) ([\da-f]{40,64}) ([^\0\n]{1,255})(?:\0[^\0\n]*)?\n?$/;
const NO_COMMIT = /^0+$/;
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

function describeUpdate([, from = "", to = "", ref]: RegExpExecArray): string {
  if (NO_COMMIT.test(to)) return `Delete ${ref}, which is at ${from}`;
  return NO_COMMIT.test(from) ? `Create ${ref} at ${to}` : `Move ${ref} from ${from} to ${to}`;
}

/**
 * What a git push asks for, a line for each ref. Undefined for any other request, and for a push that cannot be read to
 * the end of its commands, since part of the list would mislead an approver.
 */
export function refsPushedBy(request: SandboxRequest): string[] | undefined {
  if (!isGit(request, "git-receive-pack")) return undefined;
  const { body } = request;
  const updates: string[] = [];
  // Each packet begins with its length, in four hexadecimal digits. One of length 0 ends the commands.
  for (let at = 0, packets = 0; packets <= MAX_PUSHED_REFS; packets++) {
    const digits = body.toString("latin1", at, at + 4);
    if (!/^[\da-f]{4}$/.test(digits)) break;
    const length = Number.parseInt(digits, 16);
    if (length === 0) return updates;
    const line = body.toString("utf8", at + 4, at + length);
    const command = PUSH_COMMAND.exec(line);
    if (command) updates.push(describeUpdate(command));
    else if (!line.startsWith("shallow ")) break;
    at += length;
  }
  return undefined;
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
