// Which parts of what a server is given must not come back in its results. A name says little (`GITHUB_PAT`,
// `DATABASE_URL`), so a value counts as secret unless it is plainly something else, such as a folder or a base URL.
import { isAbsolute } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { MIN_SECRET_CHARACTERS } from "./redact.ts";

const SECRET_NAME =
  /auth(?!or(?!i))|token|key|secret|pass|pwd|credential|cookie|signature|(?<![a-z])(?:pat|pw|sig)(?![a-z])/i;
const BEARER = /^bearer +\S+$/i;
const PATH_NAME = /(?:path|file|dir)$/i;
/** What people write and generators do not: `production`, `GitHub`, `8080`, `db01`, `k8s`, `4o`. */
const WORD = /^(?:(?:[A-Z]?[a-z]{1,20}|[A-Z][a-z]{2,}[A-Z][a-z]+|[A-Z]{1,12})\d{0,2}|\d{1,10}|[a-z]?\d{1,2}[a-z])?$/;
const URL_PARTS = /^[a-z][\w+.:-]*:\/\/(?:([^/?#]*|[^/?#@:]*:(?!\d+[/?#]).*)@)?[^/?#;]*([^?#;]*)(.*)$/is;
/** A login in an address with no scheme: `app:password@db`, or Oracle's `app/password@db`. */
const BARE_LOGIN = /^(?:jdbc:\w+:\w+:)?[\w.-]+[:/](\S+)@/;
/** `name=value` in a query or a connection string, and `"name": "value"` in JSON. */
const NAMED_VALUE = /(?<![\w-])([\w-]+)(?:='([^']*)'|=([^;&\s]+)|"\s*:\s*"((?:[^"\\]|\\.)*)")/g;

/** How far names nest, as in a URL within JSON within a connection string. Each level reads the value again. */
const MAX_DEPTH = 3;
/** More lines than a private key has. Each is one more search of every result. */
const MAX_ITEMS = 128;

const isWords = (text: string): boolean => text.split(/[\s_.,:/@-]/).every((word) => WORD.test(word));

/** One key in 64 that are written in base64 begins with a slash. */
const isPath = (text: string): boolean =>
  isAbsolute(text) && !(/^[A-Za-z\d+/]{24,}=*$/.test(text) && /[a-z\d][A-Z]/.test(text) && !isWords(text));

function namedValues(text: string): [name: string, value: string][] {
  return [...text.matchAll(NAMED_VALUE)].map(([, name = "", quoted, bare, json = ""]) => [
    name,
    quoted ?? bare ?? json,
  ]);
}

function namedSecrets(text: string, depth: number): string[] {
  return depth < MAX_DEPTH ? namedValues(text).flatMap(([name, value]) => secretsOfItem(name, value, depth + 1)) : [];
}

/** The URL is taken apart by hand, since a database's may list several hosts or hold a password unescaped. */
function secretsOfUrl([url, login, path = "", rest = ""]: RegExpExecArray, depth: number): string[] {
  const password = login?.slice(login.indexOf(":") + 1);
  // A login that is too short to be looked for alone is looked for with its scheme.
  const findable = login && login.length < MIN_SECRET_CHARACTERS ? url.slice(0, url.indexOf("@") + 1) : login;
  // A webhook's secret is a part of its path.
  const tokens = path.split("/").filter((segment) => !isWords(segment));
  const written = [findable, password, ...tokens, ...namedSecrets(rest, depth)];
  return written.flatMap((secret) => (secret ? [secret, percentDecode(secret)] : []));
}

function secretsOfItem(name: string, value: string, depth = 0): string[] {
  const url = URL_PARTS.exec(value);
  if (url) return /secret|pass/i.test(name) ? [value, ...secretsOfUrl(url, depth)] : secretsOfUrl(url, depth);
  if (isPath(value) && (PATH_NAME.test(name) || !SECRET_NAME.test(name))) return [];
  const password = BARE_LOGIN.exec(value)?.slice(1) ?? [];
  if (!SECRET_NAME.test(name) && !BEARER.test(value) && isWords(value) && password.length === 0) return [];
  return [value.replace(/^(bearer|basic|token) +/i, ""), ...password, ...namedSecrets(value, depth)];
}

/** The secrets in the value of a variable, a header or an option called `name`. */
export function secretsOfValue(name: string, value: string): string[] {
  // A server may repeat one item of a list, or one line of a key.
  const items = value.split(/[,\n]/, MAX_ITEMS).map((item) => item.trim());
  const ofItems = items.length > 1 ? items.flatMap((item) => secretsOfItem("", item)) : [];
  return [...secretsOfItem(name, value.trim()), ...ofItems];
}

/** Arguments are mostly code and package names, so only a URL or the value of a telling name counts. */
export function secretsOfArguments(args: readonly string[]): string[] {
  return args.flatMap((argument, index) => {
    const optionBefore = /^-[\w-]+$/.exec(args[index - 1] ?? "")?.[0] ?? "";
    const [, name = optionBefore, value = argument] = /^([\w-]+)(?:=|: *(?!\/\/))(.+)$/s.exec(argument) ?? [];
    const isTelling = SECRET_NAME.test(name) && !value.startsWith("--");
    if (isTelling || URL_PARTS.test(value) || BEARER.test(value)) return secretsOfValue(name, value);
    // A connection string or JSON has names of its own.
    return namedValues(argument).flatMap((named) => (SECRET_NAME.test(named[0]) ? secretsOfValue(...named) : []));
  });
}
