// An agent as a file has it: the fields of a save, with an id, and with defaults for the model and the harness.
import { z } from "zod";
import { draftSchema, promptSchema } from "../../agents/validation/draft.ts";
import { isMapping, type Mapping } from "../../common/written.ts";
import { agentIdSchema, DEFAULT_HARNESS, harnessSelectionSchema } from "../../domain/agent.ts";
import { CODING_HARNESSES, isCoding } from "../../domain/coding.ts";
import { PROGRAM } from "../../domain/program.ts";
import { BUILTIN_CATALOG } from "../../tools/builtin/catalog.ts";
import { keysOf } from "../../tools/builtin/keys.ts";
import { STANDARD_TOOLS } from "../../tools/builtin/standard.ts";

const { shape } = draftSchema;
const SETTING_TYPES = { string: z.string(), boolean: z.boolean(), number: z.number() };

const builtinTools = z.object({
  ...Object.fromEntries(
    BUILTIN_CATALOG.flatMap(({ id, description, config_fields }) => {
      const settings = config_fields.map((field) => [
        field.name,
        SETTING_TYPES[field.type as keyof typeof SETTING_TYPES].optional().describe(field.description),
      ]);
      const tool = z.object({ enabled: z.boolean().optional(), ...Object.fromEntries(settings) });
      return keysOf(id).map((key) => [key, tool.optional().describe(description)]);
    }),
  ),
  ...Object.fromEntries(
    Object.entries(STANDARD_TOOLS).map(([name, description]) => [
      name,
      z.object({ enabled: z.boolean().optional() }).optional().describe(description),
    ]),
  ),
  workflows: z.array(z.string()).optional().describe("The ids of the workflows that it may start."),
});

function withoutDefault<Schema extends z.ZodType>(field: z.ZodDefault<Schema>): z.ZodOptional<Schema> {
  return field
    .unwrap()
    .optional()
    .meta(field.meta() ?? {});
}

export const agentFileSchema = z.object({
  $schema: z.string().optional(),
  id: agentIdSchema.optional().describe("What clients call it by. By default, `agent-` and the words of its name."),
  ...shape,
  model: z
    .object({ provider: z.string().default(""), id: z.string().default("") })
    .prefault({})
    .describe("What is left out is the deployment's default."),
  harness: z
    .union([z.string().transform((id) => harnessSelectionSchema.parse({ id })), harnessSelectionSchema])
    .prefault(DEFAULT_HARNESS)
    .describe("What runs its loop."),
  program: shape.program
    .unwrap()
    .extend({
      folder: z.string().min(1).optional().describe("Its files, from this file's folder. `agents apply` uploads them."),
    })
    .optional()
    .describe(`${shape.program.description}`),
  builtin_tools: builtinTools.optional(),
  approval_policy: withoutDefault(shape.approval_policy),
  visibility: withoutDefault(shape.visibility),
  shared_with_teams: withoutDefault(shape.shared_with_teams),
});

const codingFileSchema = agentFileSchema.extend({ system_prompt: promptSchema.default("") });

export const programFileSchema = codingFileSchema.extend({
  harness: agentFileSchema.shape.harness.unwrap().prefault(PROGRAM),
});

/** A file may give a harness by its id alone. */
export const namesCodingHarness = ({ harness }: Mapping): boolean =>
  isCoding({ harness: isMapping(harness) ? harness : { id: harness } });

/** A program and a coding harness have prompts of their own, so they need no `system_prompt`. */
export function fileSchemaOf(given: Mapping): z.ZodType<z.output<typeof agentFileSchema>> {
  if (given.program) return programFileSchema;
  return namesCodingHarness(given) ? codingFileSchema : agentFileSchema;
}

export const FILE_FIELDS = Object.keys(agentFileSchema.shape).filter((name) => name !== "$schema" && name !== "id");

export type AgentFields = Omit<z.output<typeof agentFileSchema>, "$schema" | "id">;

/** These keep their stored value where a file is silent, since they are often set in the console or through the API. */
export const KEPT_FIELDS = ["approval_policy", "visibility", "owner_team_slug", "shared_with_teams", "ui"];

/** What `agent.schema.json` holds. */
export function agentJsonSchema(): object {
  const schema = z.toJSONSchema(agentFileSchema, {
    io: "input",
    target: "draft-7",
    override({ jsonSchema }) {
      if (jsonSchema.properties) jsonSchema.additionalProperties ??= false;
    },
  });
  const coding = { enum: CODING_HARNESSES };
  const harness = { anyOf: [coding, { type: "object", properties: { id: coding } }] };
  const anyOf = [
    { required: ["system_prompt"] },
    { required: ["program"] },
    { required: ["harness"], properties: { harness } },
  ];
  return { ...schema, required: ["name"], anyOf, title: "A Harness Engine agent" };
}
