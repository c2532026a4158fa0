// Times and counts, as tables and remarks show them.
import type { Usage } from "../client/index.ts";

export const inSeconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(1)} s`;

/** An ISO 8601 time, without the fraction of its second. */
export const toTheSecond = (time: string): string => time.replace(/\.\d+/, "");

export const totalTokens = ({ input_tokens = 0, output_tokens = 0 }: Usage): number => input_tokens + output_tokens;
