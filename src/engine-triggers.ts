// The part of the composition root that builds schedules and webhooks.

import { DAY_MILLISECONDS } from "./common/day.ts";
import { repeat } from "./common/repeat.ts";
import type { Notifications } from "./notifications/notifications.ts";
import { Triggers, type TriggersParts } from "./services/triggers/triggers.ts";
import { Webhooks, type WebhooksParts } from "./services/triggers/webhooks.ts";
import { Dispatcher, type DispatcherParts } from "./triggers/dispatcher.ts";
import { TriggerEvents } from "./triggers/events.ts";
import { Intake, type IntakeParts } from "./triggers/intake.ts";
import { TriggerNotices } from "./triggers/notices.ts";
import type { RegistryParts, TriggerRegistry } from "./triggers/registry.ts";
import { Scheduler } from "./triggers/scheduler.ts";

const ROUND_MILLISECONDS = 500;
const SWEEP_MILLISECONDS = 60_000;

type Foundations = Omit<
  TriggersParts & WebhooksParts & DispatcherParts & IntakeParts & RegistryParts,
  "events" | "intake" | "dispatcher" | "notices"
> & { notifications: Notifications };

export interface Triggering {
  service: Triggers;
  webhooks: Webhooks;
  registry: TriggerRegistry;
  scheduler: Scheduler;
  start(): void;
  /** What is stored and not yet started is left for another replica. */
  stop(): Promise<void>;
}

export function createTriggering(foundations: Foundations): Triggering {
  const { store, registry, settings, log } = foundations;
  const events = new TriggerEvents(store);
  const notices = new TriggerNotices(foundations);
  const dispatcher = new Dispatcher({ ...foundations, events, notices });
  const intake = new Intake({ ...foundations, events, dispatcher, notices });
  const parts = { ...foundations, events, intake, notices };
  const scheduler = new Scheduler(parts);
  let background: (() => Promise<void>)[] = [];

  async function sweep(): Promise<void> {
    await registry.sweep();
    await events.deleteBefore(new Date(Date.now() - settings.HARNESS_ENGINE_RUN_RETENTION_DAYS * DAY_MILLISECONDS));
  }

  return {
    service: new Triggers(parts),
    webhooks: new Webhooks(parts),
    registry,
    scheduler,
    start() {
      background = [
        repeat(ROUND_MILLISECONDS, log, () => scheduler.round()),
        repeat(ROUND_MILLISECONDS, log, () => dispatcher.round()),
        repeat(SWEEP_MILLISECONDS, log, sweep),
      ];
    },
    async stop() {
      await Promise.all(background.map((stop) => stop()));
      await dispatcher.idle();
    },
  };
}
