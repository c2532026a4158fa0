// A save drops keys that it does not know, since clients send back all that they read. One that was meant for a guard
// is refused instead: dropped, it would leave the agent unguarded.
import { closest } from "../../common/closest.ts";
import { isJsonObject } from "../../common/exact-json.ts";
import { limitsSchema } from "../../domain/agent.ts";
import type { JsonObject } from "../../domain/messages.ts";
import type { Finding } from "./findings.ts";
import type { FieldPath } from "./report.ts";

/** Far more than a real agent has. Each costs a search for the name that was meant. */
const MAX_CHECKED_KEYS = 1000;

const GUARD_FIELDS = [
  "interrupt_on",
  "approval_policy",
  "approvers",
  "notify",
  "limits",
  "features",
  "overridable",
  "triggers",
];
const LIMITS = Object.keys(limitsSchema.shape);

type Place = [path: FieldPath, value: unknown, known: readonly string[]];

const entriesOf = (value: unknown): [string, unknown][] => (isJsonObject(value) ? Object.entries(value) : []);

function* placesIn(fields: JsonObject): Generator<Place> {
  const { limits, features, interrupt_on } = fields;
  yield [[], fields, GUARD_FIELDS];
  yield [["limits"], limits, LIMITS];
  yield [["features"], features, ["middleware"]];
  const middleware = isJsonObject(features) && Array.isArray(features.middleware) ? features.middleware : [];
  for (const [at, entry] of middleware.entries()) {
    yield [["features", "middleware", at], entry, ["type", "enabled", "params"]];
  }
  for (const [server, rules] of entriesOf(interrupt_on)) {
    for (const [tool, rule] of entriesOf(rules)) yield [["interrupt_on", server, tool], rule, ["allowed_decisions"]];
  }
}

/** `fields` are those that a save sent. */
export function misspeltKeyFindings(fields: JsonObject): Finding[] {
  const unknown = [...placesIn(fields)].flatMap(([path, value, known]) =>
    entriesOf(value).flatMap(([key]) => (known.includes(key) ? [] : [{ path, key, known }])),
  );
  return unknown.slice(0, MAX_CHECKED_KEYS).flatMap(({ path, key, known }) => {
    const meant = closest(key, known);
    // Whatever stands in `limits` was meant as one.
    if (!meant && known !== LIMITS) return [];
    const message = meant ? `Unknown key. Did you mean '${meant}'?` : `Unknown key. Use one of ${known.join(", ")}.`;
    return [{ code: "invalid_field", path: [...path, key], message }];
  });
}
