// A case: one message for an agent, what its tools answer, and what is expected of it. Parsing changes nothing, so a
// case is stored and shown as it was written.
import { z } from "zod";
import { stringifyJson } from "../common/exact-json.ts";
import { commandSchema } from "./program.ts";

export const MAX_CASES = 5000;
const MAX_CASE_CHARACTERS = 1_000_000;

const jsonObject = z.record(z.string(), z.unknown());
const text = z.string().min(1);
const toolName = text.max(300);
const oneOrMore = <Item extends z.ZodType>(item: Item) => z.union([item, z.array(item).min(1).max(200)]);

export const listOf = <Item>(given: Item | Item[] | undefined): Item[] =>
  given === undefined ? [] : Array.isArray(given) ? given : [given];

/** A leading `(?i)`, `(?m)` or `(?s)` sets flags, as it does in most other dialects. Throws if it is no pattern. */
export function patternOf(written: string): RegExp {
  const [lead = "", flags] = /^\(\?([ims]+)\)/.exec(written) ?? [];
  return new RegExp(written.slice(lead.length), flags);
}

const pattern = text.max(2000).superRefine((written, context) => {
  try {
    patternOf(written);
  } catch (error) {
    context.addIssue({ code: "custom", message: (error as Error).message });
  }
});

const isInside = (path: string): boolean =>
  !path.includes("\0") && path.split("/").every((part) => part !== "" && part !== "." && part !== "..");

const files = z.record(z.string(), z.string()).superRefine((given, context) => {
  const paths = Object.keys(given);
  for (const path of paths) {
    const refuse = (message: string): void => context.addIssue({ code: "custom", path: [path], message });
    if (!isInside(path)) refuse("Expected a relative path, such as src/main.py");
    else if (paths.length <= 500 && paths.some((other) => other.startsWith(`${path}/`))) refuse("It is also a folder");
  }
  if (paths.length > 500) context.addIssue({ code: "custom", message: "At most 500 files" });
});

const answerSchema = z
  .strictObject({
    args: jsonObject.optional().describe("It answers only calls that have at least these arguments."),
    result: z.unknown().optional().describe("Text, or any other value, which the tool returns as JSON."),
    error: z.string().optional().describe("The call fails, with this text."),
  })
  .refine(({ result, error }) => (result === undefined) !== (error === undefined), "Give either `result` or `error`");

const callSchema = z.strictObject({ name: toolName, args: jsonObject.optional() });

export const modelChoiceSchema = z.strictObject({ provider: z.string().max(200), id: z.string().max(200) });

const commandCheckSchema = z.strictObject({
  run: commandSchema,
  exit_code: z.int().min(0).max(255).optional().describe("By default 0."),
  seconds: z.int().min(1).max(3600).optional().describe("By default 120."),
  files: files.optional().describe("Written first, over the agent's. It never sees them."),
});

const expectationSchema = z.strictObject({
  equals: z.string().optional().describe("The whole answer, less the white space around it."),
  contains: oneOrMore(text).optional(),
  not_contains: oneOrMore(text).optional(),
  matches: oneOrMore(pattern).optional().describe("JavaScript regular expressions."),
  output: z.unknown().optional().describe("The typed answer has at least these fields."),
  calls: oneOrMore(z.union([toolName, callSchema.extend({ times: z.int().min(1).optional() })])).optional(),
  no_calls: oneOrMore(z.union([toolName, callSchema]))
    .optional()
    .describe("`*` stands for any tool."),
  max_usd: z.number().positive().optional(),
  max_seconds: z.number().positive().optional(),
  command: z.union([commandSchema, commandCheckSchema]).optional().describe("Run in the workspace that the turn left."),
  judge: oneOrMore(text.max(20_000)).optional().describe("Rubrics, by which a model judges the turn."),
});

const earlierSchema = z
  .strictObject({
    role: z.enum(["user", "assistant"]),
    text: z.string().optional(),
    calls: z.array(callSchema.extend({ result: z.string(), is_error: z.boolean().optional() })).optional(),
  })
  .refine(({ role, calls }) => role === "assistant" || !calls, "Only the assistant makes calls")
  .refine(({ text, calls }) => text || calls?.length, "Give `text` or `calls`");

export const caseNameSchema = z
  .string()
  .max(200)
  .regex(/^\S(.*\S)?$/, "Expected one line, with no space around it");

export const caseSchema = z
  .strictObject({
    name: caseNameSchema,
    history: z
      .array(earlierSchema)
      .refine(([first]) => first?.role !== "assistant", "It must begin with the user")
      .optional()
      .describe("What was said before `message`."),
    message: text,
    context: z.string().optional().describe("Appended to the system prompt, as a request's is."),
    client_context: jsonObject.optional(),
    files: files.optional().describe("The agent's files as the turn begins, by path."),
    tools: z
      .record(toolName, z.union([z.string(), answerSchema, z.array(answerSchema).min(1)]))
      .optional()
      .describe("What each tool answers, by the name that the model calls it by."),
    live: z.array(toolName).optional().describe("Read-only tools that really run. `*` stands for all of those."),
    expect: expectationSchema.optional().describe("Without it, the turn only has to complete."),
  })
  .refine((given) => stringifyJson(given).length <= MAX_CASE_CHARACTERS, "A case has at most 1,000,000 characters");

export const casesSchema = z
  .array(caseSchema)
  .min(1)
  .max(MAX_CASES)
  .superRefine((cases, context) => {
    const names = new Set<string>();
    for (const [at, { name }] of cases.entries()) {
      if (names.has(name))
        context.addIssue({ code: "custom", path: [at, "name"], message: "Another case has this name" });
      names.add(name);
    }
  });

export type Case = z.output<typeof caseSchema>;
export type ToolAnswer = z.output<typeof answerSchema>;
export type CommandCheck = z.output<typeof commandCheckSchema>;
export type EarlierMessage = z.output<typeof earlierSchema>;
export type ExpectedCall = z.output<typeof callSchema> & { times?: number };

export const expectedCalls = (given: string | ExpectedCall | (string | ExpectedCall)[] | undefined): ExpectedCall[] =>
  listOf(given).map((call) => (typeof call === "string" ? { name: call } : call));
