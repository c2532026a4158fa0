/**
 * Measures sides 0 and 1 in each round, and gives a pair a round, indexed by side. They take turns to go first, so
 * that the order favours neither. `first` is the side that begins.
 * @type {<Result>(rounds: number, measure: (side: number) => Promise<Result>, first?: number) => Promise<Result[][]>}
 */
export async function alternate(rounds, measure, first = 0) {
  const pairs = Array.from({ length: rounds }, () => []);
  for (const [round, pair] of pairs.entries()) {
    for (const side of (first + round) % 2 ? [1, 0] : [0, 1]) pair[side] = await measure(side);
  }
  return pairs;
}
