// One user in one conversation, behind a load balancer: it resends what is safe to resend, and notes all that it sees.
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, createClient, type Stream } from "../client.ts";
import { SERVICE_TOKEN } from "../stack.ts";
import { isEnding, type Observations, outcomeOf, type SeenConversation, type SeenRun } from "./checker.ts";
import type { Agent, Plan } from "./world.ts";

/** Far longer than any fault lasts, even on a loaded machine. */
const GIVE_UP_MILLISECONDS = 180_000;

export interface Habits {
  /** The address for the next request. */
  url(): string;
  /** Whether to do the thing this time. A user with no habits approves, and continues every run that fails. */
  does?(what: "chat" | "cancel" | "reconnect" | "reject" | "approveTwice" | "walkAway"): boolean;
  /** How long to wait before a cancel or a reconnect. */
  delay?(): number;
  /** How long an open stream may be silent. */
  patience?: number;
}

class Complaint extends Error {}

export class User {
  readonly seen: SeenConversation;
  readonly #target: object;

  constructor(
    id: string,
    agent: Agent,
    private readonly habits: Habits,
    private readonly observations: Observations,
  ) {
    this.seen = { id, limits: agent.limits, turns: [] };
    this.#target = { agent_id: agent.id, conversation_id: id };
    observations.conversations.push(this.seen);
  }

  /** Takes the turns, then asks until it gets an answer that shows the whole history, and reads every run again. */
  async converse(plans: Iterable<Plan>): Promise<void> {
    try {
      for (const plan of plans) await this.#turn(plan);
      let serial = 0;
      await this.#persist("No turn completes", async () => {
        const outcome = await this.#turn({ id: `${this.seen.id}.last${serial++}`, steps: [] });
        return outcome === "completed" || undefined;
      });
      for (const run of this.seen.turns.flatMap(({ runs }) => runs)) await this.#follow(run.id, run.replay);
    } catch (error) {
      if (!(error instanceof Complaint)) throw error;
      this.seen.complaint = error.message;
    }
  }

  async #turn(plan: Plan): Promise<string | undefined> {
    const runs: SeenRun[] = [];
    this.seen.turns.push({ id: plan.id, runs, strays: plan.strays });
    const body = { ...this.#target, message: JSON.stringify(plan) };
    let run = this.#does("chat")
      ? await this.#chat(body)
      : await this.#admit("", { ...body, client_request_id: plan.id });
    while (run) {
      runs.push(run);
      const path = `/api/v1/runs/${run.id}`;
      const cancel = () => this.#client().request("DELETE", path);
      const cancelling = this.#does("cancel") && sleep(this.habits.delay()).then(cancel).catch(ignore);
      await Promise.all([this.#follow(run.id, run.live), cancelling]);
      const outcome = outcomeOf(run);
      if (outcome === "completed" || this.#does("walkAway")) return outcome;
      // A turn that has reached its limit is continued too, which must not start the count again. Once is enough.
      if (runs.filter((each) => outcomeOf(each) === "run_limit_exceeded").length === 2) return outcome;
      // So is one that has diverged, which must not empty its record.
      if (runs.filter((each) => outcomeOf(each) === "program_diverged").length === 2) return outcome;
      if (runs.length > 50) throw new Complaint(`A turn keeps ending as ${outcome}`);
      run = await (outcome === "paused" ? this.#answer(run) : this.#admit(`/${run.id}/continue`));
    }
  }

  async #answer({ live }: SeenRun): Promise<SeenRun> {
    const { interrupt_id, tool_approvals } = live.find(({ event }) => event === "interrupt.requested").data;
    const decision = this.#does("reject") ? "reject" : "approve";
    const { approvals } = this.observations;
    for (const { tool_args } of decision === "approve" ? tool_approvals : []) {
      // A program's HTTP request is shown with its body.
      const { id } = tool_args.body ? JSON.parse(tool_args.body) : tool_args;
      if (!approvals.has(id)) approvals.set(id, performance.now());
    }
    const resume_data = { type: "tool_approval", decisions: tool_approvals.map(() => ({ decision })) };
    const send = () => this.#admit("", { ...this.#target, command: "resume", interrupt_id, resume_data });
    const [run, twin = run] = await Promise.all(this.#does("approveTwice") ? [send(), send()] : [send()]);
    if (twin.id !== run.id) throw new Complaint("One approval began two runs");
    return { ...run, decisions: tool_approvals.map(({ tool_name }) => `${decision} ${tool_name}`) };
  }

  /** A chat message has no key, so one that gets no answer is not sent again. It may be running all the same. */
  async #chat(body: object): Promise<SeenRun | undefined> {
    const stream = await this.#client().openChat(body).catch(ignore);
    if (!stream || stream.status === 503) return undefined;
    if (!stream.runId) throw new Complaint(`Next turn refused with ${stream.status} ${JSON.stringify(stream.body)}`);
    await this.#read(stream, stream.runId);
    const live = [];
    for (const { id, event, data } of stream.frames) {
      if (event === "content") live.push({ id, event: "content.delta", data });
      else if (event === "done") live.push({ id, event: `run.${data.outcome ?? "completed"}`, data: {} });
    }
    return { id: stream.runId, live, replay: [] };
  }

  #admit(path: string, body?: object): Promise<SeenRun> {
    // Only a chat message of unknown fate can be in the way.
    const mayConflict = this.seen.turns.slice(0, -1).some(({ runs }) => runs.length === 0);
    return this.#persist("Next turn refused", async () => {
      const answer = await this.#client().post(`/api/v1/runs${path}`, body).catch(ignore);
      if (answer?.status === 202) return { id: answer.body.data.run_id, live: [], replay: [] };
      if (!answer || answer.status === 503 || (answer.status === 409 && mayConflict)) return undefined;
      throw new Complaint(`Next turn refused with ${answer.status} ${JSON.stringify(answer.body)}`);
    });
  }

  /** Adds to `events` until they hold the end of the run. */
  async #follow(runId: string, events: SeenRun["live"]): Promise<void> {
    while (!events.some(isEnding)) events.push(...(await this.#moreEvents(runId, events.at(-1)?.id)));
  }

  #moreEvents(runId: string, after: number | undefined): Promise<SeenRun["live"]> {
    return this.#persist(`The stream of ${runId} never ends`, async () => {
      const stream = await this.#client().openRun(runId, after).catch(ignore);
      if (!stream || stream.status === 503) return undefined;
      if (stream.status !== 200) throw new Complaint(`The stream of ${runId} is refused with ${stream.status}`);
      await this.#read(stream, runId);
      // A frame without an id says only that this replica cannot tell.
      const events = stream.frames.filter(({ id }) => id);
      return events.length > 0 ? events : undefined;
    });
  }

  /** A stream is stuck if it is silent, not if it is slow. That a new connection would do better is no excuse. */
  async #read(stream: Stream, runId: string): Promise<void> {
    const leaving = this.#does("reconnect") ? setTimeout(stream.close, this.habits.delay()) : undefined;
    let frames = 0;
    let isStuck = false;
    const watching = setInterval(() => {
      isStuck = stream.frames.length === frames;
      frames = stream.frames.length;
      if (isStuck) stream.close();
    }, this.habits.patience ?? GIVE_UP_MILLISECONDS);
    await stream.ended;
    clearTimeout(leaving);
    clearInterval(watching);
    if (isStuck) throw new Complaint(`The stream of ${runId} never ends`);
  }

  async #persist<Result>(complaint: string, attempt: () => Promise<Result | undefined>) {
    const deadline = performance.now() + GIVE_UP_MILLISECONDS;
    while (performance.now() < deadline) {
      const result = await attempt();
      if (result !== undefined) return result;
      await sleep(200);
    }
    throw new Complaint(complaint);
  }

  #client(): Client {
    const headers = { authorization: `Bearer ${SERVICE_TOKEN}`, "x-harness-engine-subject": this.seen.id };
    return createClient(this.habits.url(), headers);
  }

  #does(what: Parameters<Habits["does"]>[0]): boolean {
    return this.habits.does?.(what) ?? false;
  }
}

function ignore(): undefined {}
