// Reads the command line. Whatever it leaves out may come from a variable, which is how a Job is set up.
import { parseArgs } from "node:util";
import { messageOf, Refusal } from "../errors.ts";
import { checkPrefix, defaultPrefix } from "../state/store.ts";

export type Environment = Record<string, string | undefined>;

export const flags = {
  dir: { value: "DIR", help: "The folder of migrations" },
  prefix: { value: "NAME", help: "Names the tool's collections and variables" },
  json: { help: "Print the result as JSON" },
  actor: { value: "NAME", help: "Who is running, for the history" },
  target: { value: "N", help: "The version to go down to", only: ["down", "plan"] },
  confirm: { value: "TOKEN", help: "Accept the loss that the plan showed" },
  export: { value: "DIR", help: "Save the documents that would lose data, as BSON", only: ["plan"] },
  "writer-wait-seconds": { value: "N", help: "How long a step waits for writers to leave (300)" },
  "skip-writer-check": { help: "Do not wait for writers; you have stopped them" },
  "lease-seconds": { value: "N", help: "How long a dead runner keeps others waiting (120)" },
  "lease-wait-seconds": { value: "N", help: "How long to wait for another runner (3600)" },
  "batch-size": { value: "N", help: "The most documents in a batch (adapts, from 500)" },
  "runtime-environment": { value: "NAME", help: "What the service runs as, such as production" },
  environments: { value: "A,B", help: "More environment names to accept, such as qa" },
  "binding-expected-environment": { value: "NAME", help: "production, staging, preview:pr-N or local:NAME" },
  "binding-expected-database": { value: "NAME", help: "The database's name" },
  "binding-expected-cluster": { value: "ID", help: "The fingerprint that status prints" },
  "replace-epoch": { value: "EPOCH", help: "The binding to replace", only: ["rebind"] },
  wait: { value: "SECONDS", help: "How long to wait for the schema (0)", only: ["check"] },
  service: { value: "NAME", help: "The name to announce (the actor)", only: ["announce"] },
  "schema-version": { value: "N", help: "The version to announce (the folder's)", only: ["announce"] },
  since: { value: "REF", help: "Review the migrations added since this git commit", only: ["verify"] },
  format: { value: "FORMAT", help: "How --since prints: text, or github for annotations", only: ["verify"] },
  rename: { value: "COLLECTION.FIELD", help: "Write the next step of renaming a field to NAME", only: ["new"] },
  kind: { value: "KIND", help: "The kind of the new migration (createIndex)", only: ["new"] },
} satisfies Record<string, Flag>;

export interface Flag {
  /** A flag without a value is a switch. */
  value?: string;
  help: string;
  /** The commands that take it. Ignoring it elsewhere would mislead: `up --target 3` would not stop at 3. */
  only?: string[];
}

type FlagName = keyof typeof flags;

export class Arguments {
  readonly command: string | undefined;
  readonly operands: string[];
  readonly prefix: string;
  readonly #given: Record<string, unknown>;
  readonly #env: Environment;

  constructor(argv: string[], env: Environment, usualPrefix = defaultPrefix) {
    const { values, positionals } = parse(argv);
    this.#given = values;
    this.#env = env;
    this.prefix = usualPrefix;
    this.prefix = this.text("prefix") ?? usualPrefix;
    checkPrefix(this.prefix);

    const [command = this.#variable("mode"), ...operands] = positionals;
    this.command = values.help ? "help" : values.version ? "version" : command;
    const fromVariable = positionals.length === 0 && ["restore", "baseline"].includes(command ?? "");
    this.operands = fromVariable ? listOf(this.#variable("id")) : operands;

    for (const [name, { only }] of Object.entries<Flag>(flags)) {
      if (only && name in values && !values.help && !only.includes(command ?? "")) {
        throw new Refusal(`--${name} goes only with ${only.join(" or ")}.`);
      }
    }
  }

  variableFor(name: string): string {
    return `${this.prefix}_migration_${name}`.toUpperCase().replaceAll("-", "_");
  }

  text(name: FlagName): string | undefined {
    return String(this.#given[name] ?? "").trim() || this.#variable(name);
  }

  list(name: FlagName): string[] {
    return listOf(this.text(name));
  }

  isOn(name: FlagName): boolean {
    const text = this.text(name)?.toLowerCase() ?? "false";
    if (!["true", "1", "false", "0"].includes(text)) throw this.#invalid(name, "true or false");
    return text === "true" || text === "1";
  }

  wholeNumber(name: FlagName, least: number, most = 1_000_000): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw this.#invalid(name, `a whole number from ${least} to ${most}`);
  }

  missing(name: FlagName): never {
    throw new Refusal(`${this.command} needs --${name} or ${this.variableFor(name)}.`);
  }

  /** An empty variable counts as unset, since that is what a template renders for a value that is not given. */
  #variable(name: string): string | undefined {
    return this.#env[this.variableFor(name)]?.trim() || undefined;
  }

  #invalid(name: FlagName, expected: string): Refusal {
    const source = name in this.#given ? `--${name}` : this.variableFor(name);
    return new Refusal(`${source} must be ${expected}, not "${this.text(name)}".`);
  }
}

function parse(args: string[]): { values: Record<string, unknown>; positionals: string[] } {
  const options = Object.fromEntries(
    Object.entries<Flag>(flags).map(([name, { value }]) => [name, { type: value ? "string" : "boolean" } as const]),
  );
  const general = { help: { type: "boolean", short: "h" }, version: { type: "boolean" } } as const;
  try {
    return parseArgs({ args, options: { ...options, ...general }, allowPositionals: true });
  } catch (error) {
    throw new Refusal(`${messageOf(error).split(/\.\s/)[0]}. See --help.`);
  }
}

function listOf(text = ""): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}
