// `harness.options` tune a loop. They are shown to every reader of the agent, and never say what code runs or as whom.
import type { JsonObject } from "../../domain/messages.ts";
import type { HarnessOutline } from "../../harnesses/contract.ts";
import { redactCredentials } from "../../memory/screening.ts";
import { schemaFindings } from "./draft.ts";
import { type Finding, removal, replacement } from "./findings.ts";
import type { FieldPath } from "./report.ts";

const MAX_BYTES = 32 * 1024;
const OPTIONS = ["harness", "options"];
const FORBIDDEN_NAME =
  /(^|_)(secrets?|password|passwd|credentials?|token|(api|access|private)_?key|authorization|env|environment|modules?|command|cmd|executable|script|code|memory)(_|$)/;

const words = (name: string): string => name.replace(/([a-z])([A-Z])|[-. ]/g, "$1_$2").toLowerCase();

/** No message repeats a value. */
function unsafeFindings(value: unknown, path: FieldPath): Finding[] {
  const unsafe = (message: string): Finding[] => [{ code: "unsafe_option", path, message }];
  if (FORBIDDEN_NAME.test(words(String(path.at(-1))))) {
    return unsafe("An option cannot hold a secret, an environment, a module, a command, code or memory policy.");
  }
  if (typeof value === "string" && redactCredentials(value) !== value) return unsafe("This looks like a credential.");
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, part]) => unsafeFindings(part, [...path, key]));
}

/** `harness` is undefined if it is unknown here. `parsed` is what the harness makes of the options with no fault. */
export function checkOptions(
  options: JsonObject,
  harness: HarnessOutline | undefined,
): { findings: Finding[]; parsed?: JsonObject } {
  if (Buffer.byteLength(JSON.stringify(options)) > MAX_BYTES) {
    const fix = replacement(OPTIONS, {}, "Remove all options");
    return { findings: [{ code: "invalid_option", path: OPTIONS, message: "Larger than 32 KiB.", fix }] };
  }
  const nameOf = ({ path }: Finding): string => String(path[2]);
  const unsafe = unsafeFindings(options, OPTIONS);
  const unsafeNames = new Set(unsafe.map(nameOf));
  const error = harness?.options.safeParse(options).error;
  const invalid = error ? schemaFindings(error, OPTIONS, "invalid_option") : [];
  const findings = [...unsafe, ...invalid.filter((finding) => !unsafeNames.has(nameOf(finding)))];

  const faulty = new Set(findings.map(nameOf));
  const rest = harness?.options.safeParse(
    Object.fromEntries(Object.entries(options).filter(([name]) => !faulty.has(name))),
  );
  const required = new Set(rest?.error?.issues.map(({ path }) => path[0]));
  const fixOf = (name: string): Finding["fix"] => (required.has(name) ? undefined : removal([...OPTIONS, name]));
  return { findings: findings.map((finding) => ({ ...finding, fix: fixOf(nameOf(finding)) })), parsed: rest?.data };
}
