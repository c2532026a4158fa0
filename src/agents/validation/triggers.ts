// Faults in an agent's triggers that their schema cannot see.
import type { Accounts } from "../../access/accounts/accounts.ts";
import { closest } from "../../common/closest.ts";
import { besideSecrets, secretsIn } from "../../domain/secrets.ts";
import { isHandle } from "../../domain/service-accounts.ts";
import type { Trigger } from "../../domain/triggers.ts";
import type { Settings } from "../../settings/settings.ts";
import { TemplateError } from "../jinja/syntax.ts";
import { cronFault, zoneFault } from "../triggers/schedule.ts";
import { TEMPLATE_FIELDS, type TemplateField, treeOfField } from "../triggers/templates.ts";
import type { Draft } from "./draft.ts";
import type { Finding } from "./findings.ts";
import { unsuppliedNames } from "./prompt.ts";

type TriggerSettings = Pick<Settings, "HARNESS_ENGINE_SUBMINUTE_SCHEDULES">;

/** A field of the trigger, dotted, and what is wrong with it if anything is. */
type Check = [field: string, fault: string | undefined | false];

function templateFault(trigger: Trigger, field: TemplateField): string | undefined {
  const written = trigger[field];
  if (written === undefined) return undefined;
  if (!written.trim()) return "Must not be blank.";
  const supplied = trigger.webhook ? ["body", "headers", "trigger"] : ["trigger"];
  try {
    const [unknown] = unsuppliedNames(treeOfField(field, written), supplied);
    if (!unknown) return undefined;
    const meant = closest(unknown, supplied);
    return `Nothing is called '${unknown}' here. ${meant ? `Did you mean '${meant}'?` : `Use ${supplied.join(", ")}.`}`;
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    return `${error.message}.`;
  }
}

function scheduleChecks({ schedule = "", time_zone, when, message }: Trigger, settings: TriggerSettings): Check[] {
  return [
    ["schedule", cronFault(schedule, settings.HARNESS_ENGINE_SUBMINUTE_SCHEDULES)],
    ["time_zone", zoneFault(time_zone)],
    ["when", when !== undefined && "Only a webhook has events to choose among."],
    ["message", message === undefined && "A schedule needs a message to begin its turns with."],
  ];
}

function webhookChecks({ webhook, time_zone }: Trigger): Check[] {
  const { verify, secret, callers } = webhook ?? {};
  const isReference = secret !== undefined && secretsIn(secret).length === 1 && besideSecrets(secret) === "";
  const isSigned = verify !== "bearer";
  const advice = `Store the signing secret as a secret, and write \${secret:NAME} here.`;
  return [
    ["time_zone", time_zone !== undefined && "Only a schedule has a time zone."],
    ["webhook.secret", isSigned && !isReference && advice],
    [
      "webhook.secret",
      !isSigned && secret !== undefined && "`bearer` takes no secret. Name who may call in `callers`.",
    ],
    ["webhook.callers", isSigned && Boolean(callers?.length) && "Only `bearer` knows who is calling."],
  ];
}

/** What keeps one trigger from working. Other writers of the database store triggers that no save has checked. */
export function triggerFaults(trigger: Trigger, settings: TriggerSettings): { field: string; message: string }[] {
  if ((trigger.schedule === undefined) === (trigger.webhook === undefined)) {
    return [{ field: "schedule", message: "A trigger has either a `schedule` or a `webhook`." }];
  }
  const checks = [
    ...(trigger.webhook ? webhookChecks(trigger) : scheduleChecks(trigger, settings)),
    ...TEMPLATE_FIELDS.map((field): Check => [field, templateFault(trigger, field)]),
  ];
  return checks.flatMap(([field, message]) => (message ? [{ field, message }] : []));
}

export interface TriggerCheckParts {
  accounts: Pick<Accounts, "serviceAccounts">;
  settings: TriggerSettings;
}

async function callerFindings(parts: TriggerCheckParts, before: Draft, triggers: Trigger[]): Promise<Finding[]> {
  const handles = triggers.flatMap(({ webhook }) => webhook?.callers?.filter(isHandle) ?? []);
  if (handles.length === 0) return [];
  const known = new Set((await parts.accounts.serviceAccounts({ handle: { $in: handles } })).map((one) => one.handle));
  const had = new Set(before.triggers?.flatMap(({ webhook }) => webhook?.callers ?? []));
  return triggers.flatMap(({ webhook }, at) =>
    (webhook?.callers ?? []).flatMap((name, index) => {
      if (!isHandle(name) || known.has(name)) return [];
      const path = ["triggers", at, "webhook", "callers", index];
      return [{ code: "not_found", path, message: `There is no service account '${name}'.`, warning: had.has(name) }];
    }),
  );
}

export async function triggerFindings(parts: TriggerCheckParts, before: Draft, draft: Draft): Promise<Finding[]> {
  const { triggers = [] } = draft;
  const faults = triggers.flatMap((trigger, at) => {
    const isRepeated = triggers.findIndex(({ id }) => id === trigger.id) < at;
    const repeated = isRepeated ? [{ field: "id", message: "Another trigger has this id." }] : [];
    return [...repeated, ...triggerFaults(trigger, parts.settings)].map(({ field, message }) => ({
      code: "invalid_field",
      path: ["triggers", at, ...field.split(".")],
      message,
    }));
  });
  return [...faults, ...(await callerFindings(parts, before, triggers))];
}
