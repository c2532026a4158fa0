// When a schedule ticks.
import { Cron } from "croner";
import { messageOf } from "../../common/errors.ts";
import type { Trigger } from "../../domain/triggers.ts";

export type Timetable = Pick<Trigger, "schedule" | "time_zone">;

const cronOf = ({ schedule = "", time_zone = "UTC" }: Timetable): Cron =>
  new Cron(schedule.trim(), { timezone: time_zone });

export const nextTick = (timetable: Timetable, after: Date): Date | undefined =>
  cronOf(timetable).nextRun(after) ?? undefined;

export const nextTicks = (timetable: Timetable, after: Date, count: number): Date[] =>
  cronOf(timetable).nextRuns(count, after);

/** The last tick that is not after `now`, and the one that follows it. `due` is a tick that is not after `now`. */
export function latestTick(timetable: Timetable, due: Date, now: Date): { tick: Date; next?: Date } {
  const cron = cronOf(timetable);
  const next = cron.nextRun(due) ?? undefined;
  if (!next || next > now) return { tick: due, next };
  // A search by halves, since a year's downtime can hold half a million ticks. None lies after `high`.
  let tick = next;
  for (let high = now.getTime(); high - tick.getTime() >= 1000; ) {
    const middle = new Date((tick.getTime() + high - 1000) / 2);
    const later = cron.nextRun(middle);
    if (later && later <= now) tick = later;
    else high = middle.getTime();
  }
  return { tick, next: cron.nextRun(tick) ?? undefined };
}

export function zoneFault(timeZone: string | undefined): string | undefined {
  try {
    if (timeZone !== undefined) new Intl.DateTimeFormat("en", { timeZone });
    return undefined;
  } catch {
    return `'${timeZone}' is no time zone. Use a name such as Europe/Berlin or UTC.`;
  }
}

export function cronFault(schedule: string, mayBeSubminute: boolean): string | undefined {
  const fields = schedule.trim().split(/\s+/);
  // Some crons put the second first and others the year last, so a sixth field is never guessed at.
  const hasSeconds = mayBeSubminute && fields.length === 6;
  if (!/^\s*@\w+\s*$/.test(schedule) && fields.length !== 5 && !hasSeconds) {
    return "A cron line has five fields: minute, hour, day of the month, month and day of the week.";
  }
  // Croner takes whatever has a colon for a date.
  if (schedule.includes(":")) return "A cron line has no colon. The minute comes first, so 8:30 is `30 8 * * *`.";
  try {
    return nextTick({ schedule }, new Date()) ? undefined : "No date fits this schedule, so it would never tick.";
  } catch (error) {
    return `${messageOf(error).replace(/^CronPattern: |\.$/g, "")}.`;
  }
}
