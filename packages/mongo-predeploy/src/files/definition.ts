// What a migration file may say. The JSON Schema for editors is made from this.
import { z } from "zod";
import { removalIn, type UpdateForDocument, updateOperators } from "../data/updates.ts";
import { entriesOf, fieldOf, isDocument, type OrderedDocument, plainNumber } from "../documents.ts";

const document = z.custom<OrderedDocument>(isDocument, "expected an object").meta({ type: "object" });
const number = z.preprocess(plainNumber, z.number());
const wholeNumber = z.preprocess(plainNumber, z.int().min(0));
const isFilled = (value: OrderedDocument): boolean => entriesOf(value).length > 0;

const collection = z
  .string()
  .regex(/^(?!system\.)[^$\s](?:[^$]*[^$\s])?$/, "expected the name of a collection")
  .describe("The collection to change.");

const filter = document
  .refine(isFilled, "is empty, so a document would still match after its change")
  .describe("Matches the documents that still need the change, and none that have had it.");

const update = z
  .custom<OrderedDocument | OrderedDocument[]>()
  .superRefine((value, context) => {
    const problem = problemInUpdate(value);
    if (problem) context.addIssue(problem);
  })
  .meta({
    description: "Update operators, or an aggregation pipeline.",
    anyOf: [
      { type: "object", propertyNames: { enum: updateOperators } },
      { type: "array", items: { type: "object" } },
    ],
  });

function problemInUpdate(value: unknown): string | undefined {
  if (Array.isArray(value) && value.length > 0 && value.every(isDocument)) return undefined;
  if (!isDocument(value) || !isFilled(value)) return 'expected operators such as { "$set": { ... } }, or a pipeline';
  const unknown = entriesOf(value).find(([operator]) => !updateOperators.includes(operator));
  return unknown && `unknown update operator "${unknown[0]}"`;
}

const addingUpdate = update.superRefine((value, context) => {
  const removal = removalIn(value);
  if (removal) context.addIssue(`${removal} removes data, and this step may only add; use a "compensate" migration`);
});

const arrayFilters = z.array(document).optional().describe("Conditions for each $[name] in the update.");

const indexTypes: unknown[] = ["text", "2d", "2dsphere", "hashed"];

const indexKey = document
  .refine(isFilled, "names no field")
  .superRefine((key, context) => {
    for (const [field, value] of entriesOf(key)) {
      const direction = plainNumber(value);
      if ((typeof direction === "number" && direction !== 0) || indexTypes.includes(value)) continue;
      context.addIssue({ code: "custom", path: [field], message: `expected 1, -1 or one of ${indexTypes.join(", ")}` });
    }
  })
  .meta({ type: "object", description: "The indexed fields, in order." });

const collation = z.strictObject({
  locale: z.string(),
  caseLevel: z.boolean().optional(),
  caseFirst: z.enum(["upper", "lower", "off"]).optional(),
  strength: z.preprocess(plainNumber, z.int().min(1).max(5)).optional(),
  numericOrdering: z.boolean().optional(),
  alternate: z.enum(["non-ignorable", "shifted"]).optional(),
  maxVariable: z.enum(["punct", "space"]).optional(),
  normalization: z.boolean().optional(),
  backwards: z.boolean().optional(),
});

const indexOptions = z
  .strictObject({
    unique: z.boolean(),
    sparse: z.boolean(),
    hidden: z.boolean(),
    partialFilterExpression: document,
    expireAfterSeconds: wholeNumber,
    collation,
    weights: document,
    default_language: z.string(),
    language_override: z.string(),
    wildcardProjection: document,
    bits: wholeNumber,
    min: number,
    max: number,
  })
  .partial();

const common = {
  $schema: z.string().optional(),
  description: z.string().optional().describe("Why the migration exists. Not part of its checksum."),
  requiresBinding: z.boolean().optional().describe("Run only on a database that is bound as expected."),
  allowMissingCollection: z
    .boolean()
    .optional()
    .describe("The collection's name is no misspelling of a similar one. Not part of the checksum."),
  supersedes: z.array(z.string()).optional().describe("Earlier migrations to skip where they are not applied."),
};

const index = {
  ...common,
  collection,
  name: z
    .string()
    .regex(/^(?!(\*|_id_)$)./, 'expected a name other than "*" and "_id_"')
    .describe("The index's name."),
  key: indexKey,
  options: indexOptions.optional(),
};

const fieldPath = z
  .string()
  .regex(/^(?!_id(\.|$))[^.$][^.]*((\.\$\[\])*\.[^.$][^.]*)*$/, 'expected a path such as "a.b" or "items.$[].b"');

const plainPath = z.string().regex(/^(?!_id(\.|$))[^.$][^.]*(\.[^.$][^.]*)*$/, 'expected a path such as "a" or "a.b"');

const unusedSince = wholeNumber
  .optional()
  .describe("No release of this schema version or later uses what the step removes, so it runs while those serve.");

const ttlSeconds = z.preprocess(plainNumber, z.int32().min(0));

const modifiableOptions = z
  .strictObject(
    { expireAfterSeconds: ttlSeconds.optional(), hidden: z.boolean().optional() },
    {
      error: (issue) =>
        issue.code === "unrecognized_keys"
          ? `"${issue.keys.join('", "')}" cannot be changed in place, only "expireAfterSeconds" and "hidden"; ` +
            "create a new index and drop this one"
          : undefined,
    },
  )
  .refine(isFilled, 'needs "expireAfterSeconds" or "hidden"');

const topLevelField = z.string().regex(/^[^.$][^.]*$/, "expected the name of a top-level field");
const bucketSeconds = z.preprocess(plainNumber, z.int().min(1).max(31_536_000));

const timeseries = z
  .strictObject({
    timeField: topLevelField,
    metaField: topLevelField.optional(),
    granularity: z.enum(["seconds", "minutes", "hours"]).optional(),
    bucketMaxSpanSeconds: bucketSeconds.optional(),
    bucketRoundingSeconds: bucketSeconds.optional(),
  })
  .refine(
    ({ timeField, metaField }) => metaField !== timeField && metaField !== "_id",
    '"metaField" has to differ from "timeField" and from _id',
  )
  .refine(
    ({ bucketMaxSpanSeconds, bucketRoundingSeconds }) => bucketMaxSpanSeconds === bucketRoundingSeconds,
    '"bucketMaxSpanSeconds" and "bucketRoundingSeconds" have to be equal',
  )
  .refine(
    ({ granularity, bucketMaxSpanSeconds }) => !(granularity && bucketMaxSpanSeconds),
    '"granularity" takes the place of "bucketMaxSpanSeconds" and "bucketRoundingSeconds"',
  );

const collectionOptions = z
  .strictObject({
    capped: z.boolean(),
    size: wholeNumber,
    max: z.preprocess(plainNumber, z.int32().min(1)),
    timeseries,
    clusteredIndex: z.strictObject({
      key: z.strictObject({ _id: z.preprocess(plainNumber, z.literal(1)) }),
      unique: z.literal(true),
      name: z.string().optional(),
    }),
    expireAfterSeconds: wholeNumber,
    collation,
  })
  .partial()
  .refine(({ capped, size }) => !capped || size, '"capped" needs a "size"')
  .refine(({ capped, size, max }) => capped || (size ?? max) === undefined, '"size" and "max" need "capped": true')
  .refine(
    ({ capped, timeseries, clusteredIndex }) => [capped, timeseries, clusteredIndex].filter(Boolean).length < 2,
    'may have only one of "capped", "timeseries" and "clusteredIndex"',
  )
  .refine(
    ({ expireAfterSeconds, timeseries, clusteredIndex }) =>
      expireAfterSeconds === undefined || timeseries || clusteredIndex,
    '"expireAfterSeconds" needs "timeseries" or "clusteredIndex"; any other collection takes a TTL index',
  )
  .describe("Set when the collection is created. One that exists has to have them already.");

/** The restore of a rename rebuilds each field from its copy, which undoes nothing but an `$unset` of those fields. */
function unsetsOnly(update: unknown, fields: string[]): boolean {
  const unset = entriesOf(fieldOf(update, "$unset")).map(([field]) => field);
  return entriesOf(update).length === 1 && String(unset.sort()) === String(fields.sort());
}

export const definitionSchema = z.discriminatedUnion("kind", [
  z.strictObject({ kind: z.literal("createIndex"), ...index }),
  z.strictObject({ kind: z.literal("dropIndex"), ...index, unusedSince }),
  z.strictObject({
    kind: z.literal("modifyIndex"),
    ...common,
    collection,
    name: index.name,
    options: modifiableOptions,
  }),
  z
    .strictObject({
      kind: z.literal("collection"),
      ...common,
      collection,
      options: collectionOptions.optional(),
      validator: document.optional().describe("A query that documents have to match. {} removes the validator."),
      validationLevel: z.enum(["strict", "moderate", "off"]).optional(),
      validationAction: z.enum(["error", "warn"]).optional(),
    })
    .refine(
      (step) => !(step.options?.timeseries && (step.validator || step.validationLevel || step.validationAction)),
      "a time series cannot have a validator",
    ),
  z
    .strictObject({
      kind: z.literal("backfill"),
      ...common,
      collection,
      filter,
      update: addingUpdate,
      arrayFilters,
      down: z.strictObject({ filter, update, arrayFilters }).optional().describe("The change that undoes this one."),
      keepOnDown: z.literal(true).optional().describe("A down passes this step, and leaves what it wrote."),
      irreversible: z.string().min(1).optional().describe("Why there is no down."),
    })
    .refine(({ down, irreversible }) => !(down && irreversible), 'has both "down" and "irreversible"')
    .refine(
      (step) => !(step.keepOnDown && (step.down || step.irreversible)),
      '"keepOnDown" takes the place of "down" and "irreversible"',
    ),
  z.strictObject({
    kind: z.literal("unsetFields"),
    ...common,
    collection,
    fields: z.array(fieldPath).min(1).describe("What down removes. $[] stands for every element of an array."),
    up: z.strictObject({ filter, update: addingUpdate, arrayFilters }).optional().describe("A backfill to run on up."),
  }),
  z
    .strictObject({
      kind: z.literal("compensate"),
      ...common,
      collection,
      filter: document.describe("Matches the documents to change or delete."),
      update: update.optional(),
      arrayFilters,
      delete: z.literal(true).optional(),
      unusedSince,
      copiedTo: z
        .record(plainPath, plainPath)
        .optional()
        .describe("For a rename: each field that is unset, and the field that has to hold the same value."),
    })
    .refine((step) => !step.copiedTo || step.unusedSince !== undefined, '"copiedTo" needs "unusedSince"')
    .refine(
      ({ copiedTo = {} }) =>
        Object.values(copiedTo).every((copy) => !Object.keys(copiedTo).some((field) => overlap(field, copy))),
      '"copiedTo" names a copy that is unset too',
    )
    .refine(
      ({ copiedTo, update }) => !copiedTo || unsetsOnly(update, Object.keys(copiedTo)),
      'with "copiedTo", the update has to be an "$unset" of exactly those fields',
    )
    .refine((step) => !step.update !== !step.delete, 'needs either "update" or "delete": true')
    .refine((step) => step.update || !step.arrayFilters, '"arrayFilters" needs an "update"')
    .refine((step) => step.delete || isFilled(step.filter), 'an "update" needs a "filter" that is not empty'),
  z.strictObject({
    kind: z.literal("script"),
    ...common,
    module: z.string().describe("A JavaScript file in this folder that exports up, and perhaps down."),
  }),
]);

/** What a script may ask of the walker. */
export const walkSchema = z.strictObject({
  collection,
  filter,
  update: z.union([z.custom<UpdateForDocument>((value) => typeof value === "function"), update]),
  arrayFilters,
});

export type Definition = z.output<typeof definitionSchema>;
export type IndexDefinition = Extract<Definition, { kind: "createIndex" | "dropIndex" }>;
export type ModifyIndexDefinition = Extract<Definition, { kind: "modifyIndex" }>;
export type CollectionDefinition = Extract<Definition, { kind: "collection" }>;

export function unusedSinceOf(definition: Definition): number | undefined {
  return "unusedSince" in definition ? definition.unusedSince : undefined;
}

export function copiesOf(definition: Definition): [field: string, copy: string][] {
  return Object.entries((definition.kind === "compensate" && definition.copiedTo) || {});
}

/** Whether two paths are the same, or one lies inside the other. */
function overlap(left: string, right: string): boolean {
  return `${left}.`.startsWith(`${right}.`) || `${right}.`.startsWith(`${left}.`);
}

export function isIndexDefinition(definition: Definition): definition is IndexDefinition {
  return definition.kind === "createIndex" || definition.kind === "dropIndex";
}

export function jsonSchema(): object {
  const schema = z.toJSONSchema(definitionSchema, { io: "input", unrepresentable: "any", target: "draft-7" });
  return { ...schema, title: "A mongo-predeploy migration" };
}
