// Faults in an agent's triggers that their schema cannot see.
import type { Accounts } from "../../access/accounts/accounts.ts";
import { closest } from "../../common/closest.ts";
import { isOneSecret } from "../../domain/secrets.ts";
import { isHandle } from "../../domain/service-accounts.ts";
import { isCredentialHeader, type Trigger } from "../../domain/triggers.ts";
import type { Settings } from "../../settings/settings.ts";
import { type Node, nodesOf, TemplateError } from "../jinja/syntax.ts";
import { cronFault, zoneFault } from "../triggers/schedule.ts";
import { TEMPLATE_FIELDS, type TemplateField, treeOfField } from "../triggers/templates.ts";
import type { Draft } from "./draft.ts";
import type { Finding } from "./findings.ts";
import { unsuppliedNames } from "./prompt.ts";

type TriggerSettings = Pick<Settings, "HARNESS_ENGINE_SUBMINUTE_SCHEDULES">;

/** A field of the trigger, dotted, and what is wrong with it if anything is. */
type Check = [field: string, fault: string | undefined | false];

const TRIGGER_MEMBERS = ["id", "time"];
const LOOKS_LIKE_A_VALUE = /^(body|headers|trigger)[.[][^\s{]+$/;

/** The keys that a template spells out to read from `name`: as `name.key`, `name["key"]` or `name.get("key")`. */
function keysRead(tree: Node[], name: string): string[] {
  const nodes = nodesOf(tree);
  return nodes.flatMap((node) => {
    if (node.type !== "MemberExpression" || node.object.type !== "Identifier" || node.object.value !== name) return [];
    const call = nodes.find((other) => other.type === "CallExpression" && other.callee === node);
    const key = call?.type === "CallExpression" ? call.args[0] : node.property;
    if (key?.type === "StringLiteral") return [String(key.value)];
    return key?.type === "Identifier" && !call && !node.computed ? [key.value] : [];
  });
}

/** Jinja reads what is not there as empty, so a `when` with one of these would ignore every event. */
function absentKeyFault(tree: Node[]): string | undefined {
  const member = keysRead(tree, "trigger").find((key) => !TRIGGER_MEMBERS.includes(key));
  if (member) return `\`trigger\` has no '${member}'. It has ${TRIGGER_MEMBERS.join(" and ")}.`;
  for (const header of keysRead(tree, "headers")) {
    const name = header.toLowerCase();
    if (isCredentialHeader(name)) return `The header '${header}' looks like a credential, so templates do not get it.`;
    if (name !== header) return `Header names are in lower case here. Write '${name}'.`;
  }
  return undefined;
}

function templateFault(trigger: Trigger, field: TemplateField): string | undefined {
  const written = trigger[field];
  if (written === undefined) return undefined;
  if (!written.trim()) return "Must not be blank.";
  // `when` is written without braces, so people leave them out of its neighbours too.
  if (field !== "when" && LOOKS_LIKE_A_VALUE.test(written.trim())) {
    return `Without braces this is the same text for every event. Write "{{ ${written.trim()} }}".`;
  }
  const supplied = trigger.webhook ? ["body", "headers", "trigger"] : ["trigger"];
  try {
    const tree = treeOfField(field, written);
    const [unknown] = unsuppliedNames(tree, supplied);
    if (!unknown) return absentKeyFault(tree);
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
  const isReference = secret !== undefined && isOneSecret(secret);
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
