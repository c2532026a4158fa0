// Glob matching in time proportional to pattern times path. Libraries compile to regular expressions, which backtrack.
import { refuse } from "./file-tool.ts";

/** For globs and for text. It is also the longest text that V8 searches for in linear time. */
export const MAX_PATTERN_CHARACTERS = 250;
const MAX_ALTERNATIVES = 32;

/** `null` stands for any run of items. */
type Step<Item> = ((item: Item) => boolean) | null;

/** A later star can take whatever an earlier one could, so only the last is ever tried again. */
function matches<Item>(steps: readonly Step<Item>[], items: readonly Item[]): boolean {
  let step = 0;
  let star = -1;
  let starEnd = 0;
  for (let item = 0; item < items.length; ) {
    if (steps[step] === null) {
      star = step++;
      starEnd = item;
    } else if (steps[step]?.(items[item] as Item)) {
      step++;
      item++;
    } else if (star < 0) return false;
    else {
      step = star + 1;
      item = ++starEnd;
    }
  }
  return steps.slice(step).every((rest) => rest === null);
}

function characterStep([token, negation, members]: RegExpMatchArray): Step<string> {
  if (token === "*") return null;
  if (token === "?") return () => true;
  if (!members) return (character) => character === token;
  const ranges = [...members.matchAll(/(.)(?:-(.))?/gsu)].map(([, from = "", to = from]) => ({ from, to }));
  return (character) => ranges.some(({ from, to }) => from <= character && character <= to) !== Boolean(negation);
}

function nameStep(pattern: string): Step<string[]> {
  if (pattern === "**") return null;
  const steps = [...pattern.matchAll(/\[([!^]?)([^\]]+)\]|./gsu)].map(characterStep);
  return (name) => matches(steps, name);
}

function expandBraces(pattern: string): string[] {
  const whole: string[] = [];
  const pending = [pattern];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    const group = /\{([^{},]*,[^{}]*)\}/.exec(next);
    if (!group) whole.push(next);
    else {
      const [before, after] = [next.slice(0, group.index), next.slice(group.index + group[0].length)];
      pending.push(...(group[1] as string).split(",").map((choice) => before + choice + after));
    }
    if (whole.length + pending.length > MAX_ALTERNATIVES) {
      refuse(`A pattern may have at most ${MAX_ALTERNATIVES} alternatives`);
    }
  }
  return whole;
}

const names = (path: string): string[] => path.split("/").filter((name) => name !== "" && name !== ".");

/** Knows `*`, `**`, `?`, `[a-z]`, `[!a]` and `{a,b}`. */
export function globMatcher(pattern: string): (path: string) => boolean {
  const alternatives = expandBraces(pattern).map((alternative) => names(alternative).map(nameStep));
  return (path) => {
    const spelled = names(path).map((name) => [...name]);
    return alternatives.some((steps) => matches(steps, spelled));
  };
}
