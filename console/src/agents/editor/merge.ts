// A three-way merge of two edits of one agent. It goes value by value, and reports those that both edits changed.
// Not through `@engine`, since a test loads this file without the bundler.
import { isJsonObject, stringifyJson } from "../../../../src/common/exact-json.ts";

export type Side = "mine" | "theirs";
type Sides<Value> = Record<"base" | Side, Value>;
type Entries = Record<string, unknown>;

/** A value that the two edits changed in different ways. */
export interface Clash extends Record<Side, unknown> {
  /** Such as `limits.max_tool_calls`. An item of a list is named by its key. */
  path: string;
}

export interface MergeOptions {
  /** By path: what a list stands for while it is unset. The first edit of such a list starts from this. */
  defaults: Entries;
  /** By the path of a clash. Where there is none yet, the result has my value. */
  choices: Record<string, Side>;
}

/** Values whose parts make sense only together. */
const INDIVISIBLE = /^model$|^interrupt_on\..+\.|^workspace\.network\./;
/** Objects that the editor removes along with their last key, so that an absent one is only empty. */
const REMOVED_WHEN_EMPTY = /^(limits|ui|interrupt_on\.[^.]+)$/;
/** Lists of names, in which order means nothing. */
const SETS = /^(skills|shared_with_teams|overridable|memory\.(kinds|read_scopes)|builtin_tools\.workflows)$/;

/** For each other list that is merged: what makes an item the same one in both edits. */
const ITEM_KEYS: Record<string, (item: Entries) => unknown[]> = {
  subagents: ({ agent_id }) => [agent_id],
  "workspace.network": (entry) => [entry.host ?? entry],
  "features.middleware": ({ type, params }) => [type, (params as Entries)?.pii_type, (params as Entries)?.tool_name],
};

const withSortedKeys = (_key: string, value: unknown): unknown =>
  isJsonObject(value)
    ? Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)))
    : value;
const isSame = (one: unknown, other: unknown): boolean =>
  stringifyJson([one], withSortedKeys) === stringifyJson([other], withSortedKeys);
const isFilledList = (value: unknown): value is string[] => Array.isArray(value) && value.length > 0;

function each<From, To>({ base, mine, theirs }: Sides<From>, change: (value: From) => To): Sides<To> {
  return { base: change(base), mine: change(mine), theirs: change(theirs) };
}

function mergeSets({ base, mine, theirs }: Sides<string[]>): string[] {
  const isRemoved = (name: string): boolean => base.includes(name) && !(mine.includes(name) && theirs.includes(name));
  return [...new Set([...theirs, ...mine])].filter((name) => !isRemoved(name));
}

/** Undefined unless both name some of a server's tools. `true` and an empty list mean all, so neither may take part. */
function mergeToolLists({ base, mine, theirs }: Sides<unknown>): string[] | undefined {
  if (!isFilledList(mine) || !isFilledList(theirs) || (base && !isFilledList(base))) return undefined;
  const tools = mergeSets({ base: (base || []) as string[], mine, theirs });
  return tools.length > 0 ? tools : undefined;
}

function byKey(items: Entries[], keyOf: (item: Entries) => unknown[]): Entries {
  const keyed: Entries = {};
  for (const item of items) {
    const name = keyOf(item).filter(Boolean).join(" ");
    let key = name;
    for (let repeat = 2; Object.hasOwn(keyed, key); repeat++) key = `${name} (${repeat})`;
    keyed[key] = item;
  }
  return keyed;
}

function isDivisible(path: string, { base, mine, theirs }: Sides<unknown>): boolean {
  if (REMOVED_WHEN_EMPTY.test(path)) return true;
  if (INDIVISIBLE.test(path) || !isJsonObject(mine) || !isJsonObject(theirs)) return false;
  // One harness's options and profile mean nothing to another.
  return path !== "harness" || (mine.id === theirs.id && mine.id === (base as Entries).id);
}

/** A field that the merge leaves unset is absent from `fields`. */
export function mergeDrafts(
  drafts: Sides<Entries>,
  { defaults, choices }: MergeOptions,
): { fields: Entries; clashes: Clash[] } {
  const clashes: Clash[] = [];

  /** Their keys come first, since the order of approval rules and of middleware matters, and theirs is the saved one. */
  function mergeEntries(path: string, sides: Sides<Entries>): Entries {
    const merged = Object.keys({ ...sides.theirs, ...sides.mine }).map((key) => {
      const values = each(sides, (entries) => entries[key]);
      return [key, merge(path ? `${path}.${key}` : key, values)];
    });
    return Object.fromEntries(merged.filter(([, value]) => value !== undefined));
  }

  function merge(path: string, given: Sides<unknown>): unknown {
    if (isSame(given.mine, given.base)) return given.theirs;
    if (isSame(given.theirs, given.base) || isSame(given.theirs, given.mine)) return given.mine;

    const keyOf = ITEM_KEYS[path];
    const sides = each(given, (value) => (value == null || (keyOf && !isFilledList(value)) ? defaults[path] : value));
    const lists = each(sides, (value) => (value ?? []) as never[]);
    if (SETS.test(path)) return mergeSets(lists);
    if (keyOf)
      return Object.values(
        mergeEntries(
          path,
          each(lists, (items) => byKey(items, keyOf)),
        ),
      );
    const tools = path.startsWith("allowed_tools.") && mergeToolLists(sides);
    if (tools) return tools;
    if (isDivisible(path, sides)) {
      const merged = mergeEntries(
        path,
        each(sides, (value) => (isJsonObject(value) ? value : {})),
      );
      return REMOVED_WHEN_EMPTY.test(path) && Object.keys(merged).length === 0 ? undefined : merged;
    }
    clashes.push({ path, mine: given.mine, theirs: given.theirs });
    return given[choices[path] ?? "mine"];
  }

  return { fields: mergeEntries("", drafts), clashes };
}
