// An answer that must fit a JSON Schema. The model is told the schema, and is asked again if its answer does not fit.
import { messageOf } from "../common/errors.ts";
import { stringifyJson } from "../common/exact-json.ts";
import { OUTPUT_MISMATCH } from "../domain/events.ts";
import { said } from "../domain/facts.ts";
import type { ModelRequest, OutputSchema } from "../domain/model.ts";
import { RunFailure } from "../domain/policy.ts";
import type { Scope } from "../domain/scope.ts";
import type { TurnOptions } from "../domain/turn.ts";
import type { Check } from "../tools/schemas/check.ts";
import { outputCheck, readOutput } from "../tools/schemas/output.ts";
import type { Run } from "./run.ts";
import { isGeneralPurpose } from "./run-scope.ts";
import { fault } from "./scope-fault.ts";

const MAX_REPAIRS = 2;
const REPAIRS_NOTE = "repairs";

/** Stored, so that a pause or a deploy does not reset the count. */
interface Repairs {
  turnId: string;
  count: number;
}

/** What the agent's answer must fit. A run's own schema takes the place of its agent's. */
export function askedOutput(run: Run, scope: Scope): TurnOptions["output"] {
  if (isGeneralPurpose(scope)) return undefined;
  const { output_schema: schema } = scope.agent;
  return (scope.parent ? undefined : run.plan.turn.output) ?? (schema ? { schema } : undefined);
}

/** Tells the model the schema, if there is one. */
export function outputGuidance(run: Run, scope: Scope): string | undefined {
  const asked = askedOutput(run, scope);
  if (!asked) return undefined;
  return (
    "## Your final answer\n\nUse your tools as usual. Your final answer is read by a program: it must be one JSON " +
    `value that fits this JSON Schema, with no text around it.\n\n${stringifyJson(asked.schema)}`
  );
}

export class TypedOutput {
  readonly #asked: OutputSchema;
  readonly #check: Check;

  /** Undefined if the agent answers in text. Throws if another writer has stored a faulty schema. */
  static of(run: Run, scope: Scope): TypedOutput | undefined {
    const asked = askedOutput(run, scope);
    return asked && new TypedOutput(run, scope, asked);
  }

  private constructor(
    private readonly run: Run,
    private readonly scope: Scope,
    { schema, name = "output", strict = false }: NonNullable<TurnOptions["output"]>,
  ) {
    try {
      this.#check = outputCheck(schema);
    } catch (error) {
      throw new RunFailure("agent_invalid", `output_schema: ${messageOf(error)}`);
    }
    this.#asked = { schema, name, strict, isChecked: true };
  }

  /** A repair needs no tool, and without tools more providers can hold the model to the schema. */
  constrain(request: ModelRequest): ModelRequest {
    const last = request.messages.at(-1);
    const isRepair = last?.role === "user" && last.asksRepair;
    return {
      ...request,
      options: { ...request.options, output: this.#asked, ...(isRepair && { toolChoice: "none" }) },
    };
  }

  /**
   * The answer's value. If it does not fit, this asks the agent for another and returns undefined, or throws once no
   * repair is left.
   */
  accept(answer: string, { canRepair }: { canRepair: boolean }): { value: unknown } | undefined {
    const { run, scope } = this;
    const { value, fault: mismatch } = readOutput(this.#check, answer, scope.caller.subject);
    if (mismatch === undefined) return { value };
    const message = `The answer does not fit the output schema: ${mismatch}`;
    const earlier = scope.notes.get(REPAIRS_NOTE) as Repairs | undefined;
    const count = earlier?.turnId === scope.turnId ? earlier.count : 0;
    if (!canRepair || count >= MAX_REPAIRS) {
      // Whoever continues the failed run gets new attempts.
      scope.notes.set(REPAIRS_NOTE, undefined);
      throw fault(scope, OUTPUT_MISMATCH, message);
    }
    scope.notes.set(REPAIRS_NOTE, { turnId: scope.turnId, count: count + 1 } satisfies Repairs);
    const text = `${message}\n\nGive your final answer again, as JSON that fits the schema and nothing else.`;
    run.record([said(scope.namespace, { role: "user", text, synthetic: true, asksRepair: true })]);
    scope.warn(`${message}. The model is asked again.`, OUTPUT_MISMATCH);
    return undefined;
  }
}
