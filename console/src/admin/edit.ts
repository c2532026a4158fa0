// An unsaved edit holds only the values that were changed, so it can be laid over whatever is stored by now.
import { stringifyJson } from "@engine/common/exact-json.ts";

export interface Edit<Values> {
  changes: Partial<Values>;
  /** What each changed value was when the user first changed it. */
  before: Partial<Values>;
  /** The stored version that the edit began from. */
  version?: number;
}

export const NO_EDIT: Edit<object> = { changes: {}, before: {} };

const isSame = (one: unknown, other: unknown): boolean => stringifyJson(one ?? "") === stringifyJson(other ?? "");

const namesIn = <Values>(values: Partial<Values>): (keyof Values & string)[] =>
  Object.keys(values) as (keyof Values & string)[];

/** JSON has no undefined, so a value that was unset is kept as null. */
const pick = <Values>(values: Values, names: (keyof Values)[]): Partial<Values> =>
  Object.fromEntries(names.map((name) => [name, values[name] ?? null])) as Partial<Values>;

export function withChanges<Values>(
  edit: Edit<Values>,
  changes: Partial<Values>,
  stored: Values,
  version?: number,
): Edit<Values> {
  return {
    changes: { ...edit.changes, ...changes },
    before: { ...pick(stored, namesIn(changes)), ...edit.before },
    version: edit.version ?? version,
  };
}

/** The values that both the user and someone else have changed, to different things. */
export function clashesOf<Values>({ changes, before }: Edit<Values>, stored: Values): (keyof Values & string)[] {
  return namesIn(changes).filter((name) => !isSame(stored[name], before[name]) && !isSame(stored[name], changes[name]));
}

/** The same changes, as if they had been made to `stored`. */
export function rebased<Values>({ changes }: Edit<Values>, stored: Values, version: number): Edit<Values> {
  return { changes, before: pick(stored, namesIn(changes)), version };
}
