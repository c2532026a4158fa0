// An evaluation's figures in words, for the command line and the console. It imports nothing.

const percent = (share: number): string => `${Math.round(share * 100)}%`;

export const labelWithRate = ({ label, pass_rate }: { label: string; pass_rate: number | null }): string =>
  pass_rate === null ? label : `${label}: ${percent(pass_rate)}`;

export function describeRate({ pass_rate, interval }: { pass_rate: number | null; interval: number[] | null }): string {
  return pass_rate === null || !interval ? "" : `${percent(pass_rate)} (${interval.map(percent).join(" to ")})`;
}

interface Compared {
  label: string;
  difference?: { pass_rate: number; p_value: number; could_be_chance: boolean };
}

/** A sentence for each variant but the first. */
export function describeDifferences([first, ...others]: readonly Compared[]): string[] {
  return others.flatMap(({ label, difference }) => {
    if (!difference || !first) return [];
    const { pass_rate, p_value, could_be_chance } = difference;
    if (pass_rate === 0) return [`${label} passes as often as ${first.label}.`];
    const points = Number((Math.abs(pass_rate) * 100).toPrecision(2));
    const chance = p_value < 0.001 ? "p < 0.001" : `p = ${p_value.toPrecision(2)}`;
    const gap = `${label} is ${points} points ${pass_rate > 0 ? "above" : "below"} ${first.label}.`;
    return [`${gap} That ${could_be_chance ? "could be" : "is unlikely to be"} chance (${chance}).`];
  });
}
