// The API names a field by its path and quotes its schema. A person gets the field's name and a sentence.
import { ApiError } from "../api.ts";
import { inWords } from "./format.ts";

interface Fault {
  /** Such as `users.0.email`. */
  path: string;
  message: string;
}

const PLAIN: [RegExp, string][] = [
  [/^Field required$|^Too small: expected string to have >=1 characters?$/, "This is required."],
  [/^Too big: expected \w+ to have <=(\d+) (\w+)$/, "Use at most $1 $2."],
  [/^Too small: expected \w+ to have >=(\d+) (\w+)$/, "Use at least $1 $2."],
  [/^Too big: expected \w+ to be <=(\S+)$/, "The most is $1."],
  [/^Too small: expected \w+ to be >=(\S+)$/, "The least is $1."],
  [/^Invalid email address$/, "This is not an email address."],
  [/^Invalid URL$/, "This is not a web address. One begins with https://."],
  [/^Invalid option: expected one of (.+)$/, "Choose one of $1."],
  [/^Invalid input: expected int\b.*/, "This has to be a whole number."],
  [/^Invalid input: expected number\b.*/, "This has to be a number."],
  [/^Invalid string: must match pattern .*/, "This has a character that is not allowed here."],
  [/^Invalid (input|key)\b.*/, "This is not valid."],
];

export function plain(message: string): string {
  const rule = PLAIN.find(([pattern]) => pattern.test(message));
  return rule ? message.replace(...rule) : message;
}

/** The console's routes name one `field`. The others list their faults under `detail`. */
export function faultsOf(error: unknown): Fault[] {
  if (!(error instanceof ApiError)) return [];
  const { field, detail } = error.body;
  if (typeof field === "string") return [{ path: field, message: plain(error.message.replace(`${field}: `, "")) }];
  if (!Array.isArray(detail)) return [];
  return detail.map(({ loc, msg }) => ({ path: loc.slice(1).join("."), message: plain(msg) }));
}

/** For an input's `error`: what the API found wrong with the field at `path`, or with a part of it. */
export function fieldError(error: unknown, path: string): string | undefined {
  return faultsOf(error).find((fault) => `${fault.path}.`.startsWith(`${path}.`))?.message;
}

/** `users.0.email` as `Email of user 1`. */
function nameOf(path: string): string {
  const numbered = path.replace(/s?\.(\d+)(?=\.|$)/g, (_, index) => ` ${Number(index) + 1}`);
  return inWords(numbered.split(".").reverse().join(" of "));
}

/** For an error that is shown away from its field. */
export function inPlainWords(error: Error): string {
  const faults = faultsOf(error);
  const isSentence = faults.length === 0 || faults[0]?.message === error.message;
  if (isSentence) return error.message;
  return faults.map(({ path, message }) => (path ? `${nameOf(path)}: ${message}` : message)).join(" ");
}

/** A save's warning begins with the path of its field, if it has one. */
export const plainWarning = (warning: string): string => warning.replace(/^[\w-]+(\.[\w-]+)+(?=: )/, nameOf);
