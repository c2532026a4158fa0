import type { z } from "zod";
import { closest } from "../../common/closest.ts";
import type { Mistake, Path, Written } from "../../common/written.ts";

/** The names that the unknown key at `path` may be a misspelling of. */
export type KnownFields = (path: Path) => readonly string[];

export function unknownField(source: Written, path: Path, known: KnownFields): Mistake {
  const meant = closest(String(path.at(-1)), known(path));
  return source.mistake(path, meant ? `Unknown field. Did you mean ${meant}?` : "Unknown field.");
}

export function mistakesOf(source: Written, issue: z.core.$ZodIssue, known: KnownFields, around: Path = []): Mistake[] {
  const path = [...around, ...issue.path];
  if (issue.code === "unrecognized_keys") return issue.keys.map((key) => unknownField(source, [...path, key], known));
  if (issue.code !== "invalid_union")
    return [source.mistake(path, issue.input === undefined ? "Required." : `${issue.message}.`)];
  // The form that was meant is the one whose fault lies inside it.
  const meant = issue.errors.find(([first]) => first && (first.path.length > 0 || first.code === "unrecognized_keys"));
  if (meant) return meant.flatMap((inner) => mistakesOf(source, inner, known, path));
  const forms = issue.errors.map(([first]) => (first?.code === "invalid_type" ? first.expected : "another value"));
  return [source.mistake(path, `Expected ${forms.join(" or ")}.`)];
}
