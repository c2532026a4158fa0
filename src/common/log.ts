import { type Logger, pino } from "pino";

export type Log = Logger;

export function createLog(level: string): Log {
  return pino({ level, base: undefined, formatters: { level: (label) => ({ level: label }) } });
}
