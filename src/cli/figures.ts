// Times and counts, as tables and remarks show them.

export const inSeconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(1)} s`;

/** An ISO 8601 time, without the fraction of its second. */
export const toTheSecond = (time: string): string => time.replace(/\.\d+/, "");
