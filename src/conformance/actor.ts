// One agent in one conversation, as a case plays it through the runs API.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { EventType } from "../domain/events.ts";
import type { JsonObject } from "../domain/messages.ts";
import type { ModelRequest } from "../domain/model.ts";
import type { CapabilityKey } from "../harnesses/capabilities.ts";
import type { RunView } from "../journal/views.ts";
import type { Reply, Script } from "./scripted-model.ts";
import type { Stage } from "./stage.ts";

export interface Case {
  name: string;
  /** What a pass shows. The case is skipped unless the harness claims all of it. */
  shows: CapabilityKey[];
  /** It is also skipped without these. */
  needs?: CapabilityKey[];
  /** `loops` are driven by the engine, and `programs` are coding harnesses. A case is for both unless it says. */
  only?: "loops" | "programs";
  run(stage: Stage): Promise<void>;
}

/** An agent's fields for the kit's MCP server, whose tools begin `kit_`. A call of `change` waits for a decision. */
export const WITH_TOOLS = { allowed_tools: { kit: true }, interrupt_on: { kit: { change: true } } };
export const APPROVE = { type: "tool_approval", decision: "approve" };
export const NEVER = new Promise<never>(() => {});

export const says = (...text: string[]): Reply => ({ text });
/** Each call is a tool of the kit's server and its `id`, such as `look A`. */
export const calls = (...made: string[]): Reply => ({
  calls: made.map((call) => call.split(" ")).map(([name, id]) => [`kit_${name}`, { id }]),
});

/** A run as it stood when its events were read. */
class Seen {
  constructor(
    readonly run: RunView,
    readonly events: { event_type: EventType; data: JsonObject }[],
  ) {}

  all(type: EventType): JsonObject[] {
    return this.events.filter(({ event_type }) => event_type === type).map(({ data }) => data);
  }

  /** What the top-level agent streamed. */
  get text(): string {
    const own = this.all("content.delta").filter(({ namespace }) => String(namespace) === "");
    return own.map(({ text }) => text).join("");
  }
}

export class Actor {
  readonly id = `agent-${randomUUID()}`;
  subject = "ada";
  conversationId = randomUUID();
  runId = "";

  readonly #prompt = `You are ${this.id}.`;
  readonly #script: Script;

  private constructor(private readonly stage: Stage) {
    this.#script = stage.model.scriptFor(this.#prompt);
  }

  /** Stores an agent on the harness under test, unless `fields` names another. */
  static async cast(stage: Stage, fields: JsonObject = {}): Promise<Actor> {
    const actor = new Actor(stage);
    const { id } = stage.trial;
    await stage.store("dynamic_agents", {
      _id: actor.id,
      name: "Conformance",
      system_prompt: actor.#prompt,
      model: stage.manner?.model ?? { provider: "", id: "" },
      harness: { id, profile_id: profileOnTrial(stage) },
      owner_id: "ada",
      visibility: "global",
      ...fields,
    });
    return actor;
  }

  get target(): { agent_id: string; conversation_id: string } {
    return { agent_id: this.id, conversation_id: this.conversationId };
  }

  get lastRequest(): ModelRequest {
    const request = this.#script.requests.at(-1);
    assert(request, "The model was never called");
    return request;
  }

  /** The messages of the latest model request. */
  get history(): string[] {
    return this.lastRequest.messages.map(({ role, text }) => `${role}: ${text}`);
  }

  /** A program adds messages of its own, and words around the user's. */
  assertHistory(...expected: string[]): void {
    if (!this.stage.manner) assert.deepEqual(this.history, expected);
    let rest = this.history;
    for (const line of expected) {
      const [role, text] = line.split(/: (.*)/s) as [string, string];
      const at = rest.findIndex((each) => each.startsWith(role) && each.includes(text));
      assert(at >= 0, `The model's history lacks '${line}', or has it out of order`);
      rest = rest.slice(at + 1);
    }
  }

  script(...replies: Reply[]): this {
    this.#script.replies.push(...replies);
    return this;
  }

  async start(body: JsonObject = { message: "Go." }, headers: Record<string, string> = {}): Promise<void> {
    const run = await this.stage.api<RunView>(
      "POST",
      "/runs",
      { ...this.target, ...body },
      { ...this.#caller, ...headers },
    );
    this.runId = run.run_id;
  }

  async look(after = 0): Promise<Seen> {
    const path = `/runs/${this.runId}/events?after=${after}`;
    const { run, events } = await this.stage.api<Pick<Seen, "run" | "events">>("GET", path, undefined, this.#caller);
    return new Seen(run, events);
  }

  /** Waits for the run to end as `status`, having used up the script. */
  async ends(status: RunView["status"] = "completed"): Promise<Seen> {
    await this.stage.until("the run to end", async () => (await this.look()).run.status !== "running");
    const seen = await this.look();
    const why = seen.all("run.failed").map(({ code, message }) => ` (${code}: ${message})`);
    assert(seen.run.status === status, `The run ended as ${seen.run.status}${why}, not as ${status}`);
    assert(this.#script.replies.length === 0, "The run ended before the model had said all that was scripted");
    return seen;
  }

  /** One whole turn. */
  async turn(message: string, ...replies: Reply[]): Promise<Seen> {
    await this.script(...replies).start({ message });
    return this.ends();
  }

  /** A turn that pauses. It gives the way to answer. */
  async pauses(...replies: Reply[]): Promise<(answer: JsonObject, ...replies: Reply[]) => Promise<Seen>> {
    await this.script(...replies).start();
    const [{ interrupt_id } = {}] = (await this.ends("paused")).all("run.paused");
    return async (resume_data, ...later) => {
      await this.script(...later).start({ command: "resume", interrupt_id, resume_data });
      return this.ends();
    };
  }

  streams(text: string): Promise<void> {
    return this.stage.until(`the text '${text}'`, async () => {
      const seen = await this.look();
      assert(seen.run.status === "running", `The run ended as ${seen.run.status} while its model was still writing`);
      return seen.text === text;
    });
  }

  async cancel(): Promise<void> {
    await this.stage.api("DELETE", `/runs/${this.runId}`, undefined, this.#caller);
    await this.ends("cancelled");
  }

  get #caller(): Record<string, string> {
    return { "x-harness-engine-subject": this.subject };
  }
}

export function profileOnTrial({ engine, trial }: Stage): string | undefined {
  const installed = engine.harnesses.get(trial.id);
  return installed.profileId(undefined) ?? Object.keys(installed.harness.profiles)[0];
}
