import { z } from "zod";
import { failure } from "../../domain/tool.ts";
import { defineTool, thought } from "../define.ts";

const FORMATS = ["iso", "human", "unix"] as const;

type Parts = Record<Intl.DateTimeFormatPartTypes, string>;

function partsOf(now: Date, timeZone: string, options: Intl.DateTimeFormatOptions): Parts {
  const clock = { year: "numeric", day: "2-digit", hour: "2-digit", minute: "2-digit", second: "2-digit" } as const;
  const parts = new Intl.DateTimeFormat("en-US", { timeZone, ...clock, ...options }).formatToParts(now);
  return Object.fromEntries(parts.map(({ type, value }) => [type, value])) as Parts;
}

/** ICU also knows Java's three-letter ids, which mislead: its `BST` is Bangladesh and its `AST` is Alaska. */
const JAVA_ZONE = /^(?!CET|EET|EST|GMT|HST|MET|MST|PRC|ROC|ROK|UCT|UTC|WET)[a-z]{3}$/i;
const FIXED_OFFSET = /^(?:UTC|GMT)? ?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?$/i;

/** A zone that `Intl` knows. A fixed offset, which Node.js 20 does not take for a zone, is UTC and a shift. */
interface Zone {
  id: string;
  fixed?: { minutes: number; offset: string };
}

export function zoneOf(name: string): Zone | undefined {
  const [, sign, hours, minutes = "00"] = FIXED_OFFSET.exec(name === "Z" ? "+0" : name) ?? [];
  if (hours) {
    const offset = `${sign}${hours.padStart(2, "0")}:${minutes}`;
    return { id: "UTC", fixed: { minutes: Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)), offset } };
  }
  if (JAVA_ZONE.test(name)) return undefined;
  try {
    return { id: new Intl.DateTimeFormat("en-US", { timeZone: name }).resolvedOptions().timeZone };
  } catch {
    return undefined;
  }
}

export function formatTime(now: Date, { id, fixed }: Zone, format: (typeof FORMATS)[number]): string {
  if (format === "unix") return String(Math.floor(now.getTime() / 1000));
  const shifted = new Date(now.getTime() + (fixed?.minutes ?? 0) * 60_000);
  if (format === "human") {
    const at = partsOf(shifted, id, { weekday: "long", month: "long", timeZoneName: "short" });
    const time = `${at.hour}:${at.minute}:${at.second} ${at.dayPeriod} ${at.timeZoneName}${fixed?.offset ?? ""}`;
    return `${at.weekday}, ${at.month} ${at.day}, ${at.year} at ${time}`;
  }
  const at = partsOf(shifted, id, {
    month: "2-digit",
    hourCycle: "h23",
    fractionalSecondDigits: 3,
    timeZoneName: "longOffset",
  });
  const offset = fixed?.offset ?? (at.timeZoneName.slice("GMT".length) || "+00:00");
  return `${at.year}-${at.month}-${at.day}T${at.hour}:${at.minute}:${at.second}.${at.fractionalSecond}000${offset}`;
}

export const currentDatetime = defineTool({
  name: "current_datetime",
  description: "Gets the current date and time.",
  parameters: {
    timezone_name: z.string().default("UTC").describe("Such as `Europe/Paris`."),
    format: z.enum(FORMATS).default("iso"),
    thought,
  },
  repeatable: true,
  contained: true,
  run({ timezone_name, format }) {
    const zone = zoneOf(timezone_name.trim());
    if (zone) return formatTime(new Date(), zone, format);
    return failure(
      `Unknown time zone '${timezone_name}'. Give a name such as Europe/Paris, or an offset such as +05:30.`,
    );
  },
});
