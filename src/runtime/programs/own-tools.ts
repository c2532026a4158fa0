// The tools that a program runs itself, and the approval rules that bind them. The engine knows of a tool only once the
// program has offered it to its model.
import { closest } from "../../common/closest.ts";
import { DECISIONS } from "../../domain/agent.ts";
import type { ToolCall, ToolDescriptor } from "../../domain/messages.ts";
import { PROGRAM } from "../../domain/program.ts";
import type { Scope } from "../../domain/scope.ts";
import type { ToolOutline } from "../../domain/tool.ts";
import { gatedNames } from "../../tools/gates.ts";
import type { Follower } from "./follower.ts";
import type { Serving } from "./serving.ts";

const MISNAMED_NOTE = "program.misnamed";

export class OwnTools {
  /** The names of all the tools that the program has offered its model. */
  readonly #offered = new Set<string>();

  constructor(private readonly follower?: Pick<Follower, "aliasesOf">) {}

  noteOffered(names: readonly string[]): void {
    for (const name of names) this.#offered.add(name);
  }

  /** A tool of a request's `tools`, as the broker sees it. It waits for approval if a misspelt rule seems to mean it. */
  outline({ scope, equipment }: Serving, tools: readonly ToolDescriptor[], name: string): ToolOutline {
    const { description = "", inputSchema = {} } = tools.find((tool) => tool.name === name) ?? {};
    const isMeant = this.#unofferedRules(scope).some((rule) => closest(rule, [...this.#offered]) === name);
    const named = (name: string): ToolOutline => ({
      name,
      description,
      inputSchema,
      origin: { server: PROGRAM, name },
    });
    const aliases = this.follower?.aliasesOf(name) ?? [];
    const gate: ToolOutline["gate"] = (args) =>
      isMeant ? DECISIONS : aliases.map((alias) => equipment.gateOf(named(alias), args)).find(Boolean);
    return { ...named(name), gate };
  }

  isGated(serving: Serving, tools: readonly ToolDescriptor[], { name, args }: ToolCall): boolean {
    return serving.equipment.gateOf(this.outline(serving, tools, name), args) !== undefined;
  }

  /** Says, once in a conversation, which approval rules fit none of the tools that the program has offered. */
  warnOfMisnamedRules(scope: Scope): void {
    const warned = (scope.notes.get(MISNAMED_NOTE) ?? []) as string[];
    const names = this.#unofferedRules({ ...scope, parent: undefined }).filter((name) => !warned.includes(name));
    if (names.length === 0 || this.#offered.size === 0) return;
    scope.notes.set(MISNAMED_NOTE, [...warned, ...names]);
    for (const name of names) {
      const meant = closest(name, [...this.#offered]);
      const fault = `\`interrupt_on.program\` names the tool '${name}', which the program has not offered its model.`;
      scope.warn(meant ? `${fault} Did you mean '${meant}'? Until that is corrected, it waits for approval.` : fault);
    }
  }

  #unofferedRules(scope: Scope): string[] {
    return gatedNames(scope, PROGRAM).filter((name) => name !== "*" && !this.#offered.has(name));
  }
}
