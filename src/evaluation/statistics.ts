// How sure a pass rate is, and whether two differ by more than chance.

export const SIGNIFICANCE = 0.05;
const Z = 1.959964;
/** Outcomes that are less likely than this are dropped, which keeps a test of thousands of cases quick. */
const NEGLIGIBLE = 1e-18;

/** One case's repeats on one variant. */
export interface Score {
  passed: number;
  trials: number;
}

const sum = (numbers: readonly number[]): number => numbers.reduce((total, one) => total + one, 0);

export function median(numbers: readonly number[]): number | undefined {
  const sorted = numbers.toSorted((one, other) => one - other);
  const [low, high] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  return low === undefined || high === undefined ? undefined : (low + high) / 2;
}

/**
 * Repeats of a case tend to agree, so they are worth less than as many new cases. This is how many independent trials
 * would vary as much as these do (Kish). If all agree nothing says more, and each case counts once.
 */
function effectiveTrials(scores: readonly Score[], rate: number, trials: number): number {
  const cases = scores.length;
  if (cases === 1) return trials;
  const squares = sum(scores.map((score) => (score.passed - rate * score.trials) ** 2));
  const variance = (squares * cases) / (cases - 1) / trials ** 2;
  if (rate === 0 || rate === 1) return cases;
  return Math.min(Math.max((rate * (1 - rate)) / variance, cases), trials);
}

/** With Wilson's 95% interval. Undefined without a trial. */
export function passRate(given: readonly Score[]): { rate: number; interval: [number, number] } | undefined {
  const scores = given.filter(({ trials }) => trials > 0);
  const trials = sum(scores.map((score) => score.trials));
  if (trials === 0) return undefined;
  const rate = sum(scores.map(({ passed }) => passed)) / trials;
  const size = effectiveTrials(scores, rate, trials);
  const pull = Z ** 2 / size;
  const centre = (rate + pull / 2) / (1 + pull);
  const reach = (Z * Math.sqrt((rate * (1 - rate) + pull / 4) / size)) / (1 + pull);
  return { rate, interval: [Math.max(centre - reach, 0), Math.min(centre + reach, 1)] };
}

/** The chances of the whole numbers from `least` on. */
interface Distribution {
  least: number;
  chances: number[];
}

/** Hypergeometric: how many of a case's passes fall to `one`, if its trials are dealt to the two variants at random. */
function dealt(one: Score, other: Score): Distribution {
  const passes = one.passed + other.passed;
  const least = Math.max(passes - other.trials, 0);
  const weights = [1];
  for (let count = least; count < Math.min(passes, one.trials); count++) {
    const ratio = ((one.trials - count) * (passes - count)) / ((count + 1) * (other.trials - passes + count + 1));
    weights.push((weights.at(-1) as number) * ratio);
  }
  const total = sum(weights);
  return { least, chances: weights.map((weight) => weight / total) };
}

function added(one: Distribution, other: Distribution): Distribution {
  const chances = new Array<number>(one.chances.length + other.chances.length - 1).fill(0);
  one.chances.forEach((first, at) => {
    other.chances.forEach((second, offset) => {
      chances[at + offset] = (chances[at + offset] as number) + first * second;
    });
  });
  const matters = (chance: number): boolean => chance > NEGLIGIBLE;
  const from = chances.findIndex(matters);
  return { least: one.least + other.least + from, chances: chances.slice(from, chances.findLastIndex(matters) + 1) };
}

/**
 * How often two variants that are the same would differ this much, either way: the exact Cochran–Mantel–Haenszel test,
 * with a stratum for each case. Without repeats that is McNemar's exact test, and with one case it is Fisher's.
 */
export function pValue(first: readonly Score[], second: readonly Score[]): number {
  const strata = first.map((score, at) => dealt(score, second[at] as Score));
  const { least, chances } = strata.reduce(added, { least: 0, chances: [1] });
  const observed = sum(first.map(({ passed }) => passed)) - least;
  const [below, above] = [sum(chances.slice(0, Math.max(observed + 1, 0))), sum(chances.slice(Math.max(observed, 0)))];
  return Math.min(2 * Math.min(below, above), 1);
}
