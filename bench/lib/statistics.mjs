const ascending = (values) => values.toSorted((left, right) => left - right);

/** @type {(values: number[]) => number} Of two in the middle, the higher. */
export const median = (values) => ascending(values)[values.length >> 1];

/** @type {(values: number[], share: number) => number} The least value that `share` of them do not exceed. */
export const quantile = (values, share) => ascending(values)[Math.ceil(values.length * share) - 1];
