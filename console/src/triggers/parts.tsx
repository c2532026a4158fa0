// What the list of triggers and a trigger's own page both show.
import type { ReactNode } from "react";
import type { TriggerEvent, TriggerView } from "../api.ts";
import { Status } from "../ui/status.tsx";

export const REFRESH_MILLISECONDS = 5000;

/** On the reader's own clock, which it names. */
export const localTime = (time: string): string =>
  new Date(time).toLocaleString(undefined, {
    ...{ weekday: "short", day: "numeric", month: "short", year: "numeric" },
    ...{ hour: "numeric", minute: "2-digit", timeZoneName: "short" },
  });

export function sourceOf({ schedule, time_zone = "UTC", webhook }: TriggerView): string {
  return webhook ? `Webhook (${webhook.verify})` : `${schedule ?? "No schedule"} (${time_zone})`;
}

export function Outcome({ event }: { event: TriggerEvent }): ReactNode {
  return <Status is={event.run_status ?? event.status} />;
}
