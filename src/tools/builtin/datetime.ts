import { z } from "zod";
import { defineTool, thought } from "../define.ts";

type Parts = Record<Intl.DateTimeFormatPartTypes, string>;

function partsOf(now: Date, timeZone: string, options: Intl.DateTimeFormatOptions): Parts {
  const clock = { year: "numeric", day: "2-digit", hour: "2-digit", minute: "2-digit", second: "2-digit" } as const;
  const parts = new Intl.DateTimeFormat("en-US", { timeZone, ...clock, ...options }).formatToParts(now);
  return Object.fromEntries(parts.map(({ type, value }) => [type, value])) as Parts;
}

function knownZone(timeZone: string): string {
  try {
    return new Intl.DateTimeFormat("en-US", { timeZone }).resolvedOptions().timeZone;
  } catch {
    return "UTC";
  }
}

export function formatTime(now: Date, zoneName: string, format: string): string {
  if (format === "unix") return String(Math.floor(now.getTime() / 1000));
  const zone = knownZone(zoneName);
  if (format === "human") {
    const at = partsOf(now, zone, { weekday: "long", month: "long", timeZoneName: "short" });
    const time = `${at.hour}:${at.minute}:${at.second} ${at.dayPeriod} ${at.timeZoneName}`;
    return `${at.weekday}, ${at.month} ${at.day}, ${at.year} at ${time}`;
  }
  const at = partsOf(now, zone, {
    month: "2-digit",
    hourCycle: "h23",
    fractionalSecondDigits: 3,
    timeZoneName: "longOffset",
  });
  const offset = at.timeZoneName.slice("GMT".length) || "+00:00";
  return `${at.year}-${at.month}-${at.day}T${at.hour}:${at.minute}:${at.second}.${at.fractionalSecond}000${offset}`;
}

export const currentDatetime = defineTool({
  name: "current_datetime",
  description: "Gets the current date and time.",
  parameters: {
    timezone_name: z.string().default("UTC").describe("Such as `Europe/Paris`."),
    format: z.string().default("iso").describe("`iso`, `human` or `unix`."),
    thought,
  },
  wildcard: true,
  repeatable: true,
  run: ({ timezone_name, format }) => formatTime(new Date(), timezone_name, format),
});
