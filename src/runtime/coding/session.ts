// One start of a coding harness, with one session in it. It lasts from turn to turn for as long as its worker does.
import type { Duplex } from "node:stream";
import { setImmediate as afterPending, setTimeout as sleep } from "node:timers/promises";
import type { SessionUpdate, StopReason } from "@agentclientprotocol/sdk";
import type { Attachments } from "../../attachments/attachments.ts";
import { deferred } from "../../common/deferred.ts";
import type { CodingProgram } from "../../harnesses/coding/descriptor.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { Exit } from "../../sandboxes/protocol.ts";
import type { WorkspaceSnapshots } from "../../sandboxes/snapshots/workspace-snapshots.ts";
import type { Follower } from "../programs/follower.ts";
import type { HostedProcess } from "../programs/process.ts";
import type { Processes } from "../programs/processes.ts";
import type { ModelRecord } from "../programs/record.ts";
import type { Serving } from "../programs/serving.ts";
import { Suspended } from "../run.ts";
import { AcpClient, type Listener } from "./acp.ts";
import type { Briefing } from "./briefing.ts";
import { Checkpoints } from "./checkpoints.ts";
import { Details } from "./details.ts";
import { authorOf, launchOf } from "./launch.ts";
import { HARNESS, noteUnanswered } from "./notes.ts";
import { attach, type Provisions } from "./provisions.ts";
import { askUser } from "./questions.ts";
import { SlashCommands } from "./slash-commands.ts";
import { type Shown, Threads } from "./threads.ts";

/** A process that has closed its output is about to exit, and its exit says more than the broken request does. */
const EXIT_MS = 500;
const OPENING_SECONDS = 180;
/** Of all that is shown of what a program reports for one message. */
const MAX_REPORTED_CHARACTERS = 32_000_000;

export interface SessionParts {
  processes: Pick<Processes, "start">;
  workspaceSnapshots: Pick<WorkspaceSnapshots, "save">;
  attachments: Attachments;
}

export interface SessionPlan {
  link: WorkerLink;
  program: CodingProgram;
  prefix: string;
  provisions: Provisions;
}

/** How a request to the program ended. `exit` is undefined if the process gave up waiting in a pause, and was stopped. */
export type Outcome<Value> = { value: Value } | { refusal: unknown } | { exit: Exit | undefined };

interface Opened {
  acp: AcpClient;
  id: string;
  checkpoints: Checkpoints;
}

/** The program's work on one message. */
interface Work {
  turnId: string;
  threads: Threads;
  details: Details;
  /** By their ids, the calls that a script made. Each is shown in the call that ran the script. */
  scripted: Map<string, Shown | undefined>;
  /** What it has said over the protocol since its last call. */
  said: string;
  reported: number;
  outcome: Promise<Outcome<StopReason>>;
}

export class Session {
  readonly process: HostedProcess;
  readonly #connected = deferred<AcpClient>();
  readonly #commands = new SlashCommands();
  #opened: Opened | undefined;
  #work: Work | undefined;
  #isResumed = false;

  constructor(
    private readonly parts: SessionParts,
    readonly plan: SessionPlan,
    serving: Serving,
  ) {
    const { link, program, prefix, provisions } = plan;
    const follower: Follower = {
      // Between two messages, a program asks only for such things as a title.
      follow: async (serving, exchange, arrival) => this.#work?.threads.follow(serving, exchange, arrival) ?? {},
      resultTrailer: program.resultTrailer,
      aliasesOf(name) {
        const { tool, calls = [] } = program.scripting ?? {};
        return name === tool ? calls : tool && calls.includes(name) ? [tool] : [];
      },
    };
    const listener: Listener = {
      onUpdate: (update) => this.#hear(update),
      onQuestion:
        provisions.mayAsk && !program.asksWithoutWaiting
          ? (request, signal) => askUser(this.process, request, signal)
          : undefined,
    };
    const converse = (stream: Duplex, address: string): void => {
      AcpClient.connect(stream, address, listener).then(this.#connected.resolve, this.#connected.reject);
    };
    this.process = parts.processes.start(link, serving, {
      by: HARNESS,
      launch: launchOf(prefix, program.command, {
        ...authorOf(serving.scope),
        ...program.env(serving.scope.agent.model),
      }),
      canRestart: true,
      ...{ follower, converse },
      onOutput() {},
      onLog: ({ output }, text) => output.log(text),
    });
    // It is told of what an earlier process asked for, and never asks again.
    this.process.replay.forget();
  }

  get id(): string | undefined {
    return this.#opened?.id;
  }

  /** The turn whose message it has not finished with. */
  get turnId(): string | undefined {
    return this.#work?.turnId;
  }

  /** Codex accepts a session that it cannot read, and then refuses the first message to it. */
  get isUnproven(): boolean {
    return this.#isResumed && !this.#work?.threads.hasAsked;
  }

  /** Opens the session `id`, or a new one. */
  async open(serving: Serving, id: string | undefined): Promise<Outcome<void>> {
    const { link, program, provisions } = this.plan;
    this.#isResumed = id !== undefined;
    const opening = async (): Promise<void> => {
      const acp = await this.#connected.promise;
      const opened = await acp.open({ id, prompt: provisions.prompt, mode: program.mode, meta: program.sessionMeta });
      const lateFile = program.lateSessionFile?.(opened);
      const checkpoints = new Checkpoints(this.parts.workspaceSnapshots, link, opened, lateFile);
      await checkpoints.skipWritten();
      this.#opened = { acp, id: opened, checkpoints };
    };
    const late = deferred();
    const timer = setTimeout(late.reject, OPENING_SECONDS * 1000, new Error(`No answer in ${OPENING_SECONDS} seconds`));
    const outcome = this.#outcomeOf(Promise.race([opening(), late.promise]));
    return this.process.attendUntil(serving, outcome).finally(() => clearTimeout(timer));
  }

  /** `stored` answers the main thread's first request. */
  async send(serving: Serving, { text, files }: Briefing, stored: ModelRecord | undefined): Promise<void> {
    const { link, program } = this.plan;
    const { acp, id, checkpoints } = this.#opened as Opened;
    const takesImages = acp.capabilities.promptCapabilities?.image ?? false;
    const { lines, images } = await attach(link, this.parts.attachments, files, takesImages);
    const whole = [text, ...lines].filter(Boolean).join("\n");
    const message = program.dropsUnknownCommands ? await this.#commands.escape(whole) : whole;
    if (this.#work?.turnId !== serving.scope.turnId) this.process.replay.forget();
    const threadParts = { program, sessionId: id, checkpoints, cancel: () => acp.cancel(id) };
    this.#work = {
      turnId: serving.scope.turnId,
      threads: new Threads(threadParts, serving, message, stored),
      ...{ details: new Details(), scripted: new Map(), said: "", reported: 0 },
      outcome: this.#outcomeOf(acp.prompt(id, [{ type: "text", text: message }, ...images])),
    };
  }

  /** Serves the program until it has done with its message. Rejects with `Suspended` if the run pauses or parks. */
  async attend(serving: Serving): Promise<Outcome<StopReason> & Pick<Threads, "fault" | "isInterrupted">> {
    const { threads, outcome } = this.#work as Work;
    try {
      // A request that a pause held up goes first, even if the program has finished meanwhile.
      const ended = await this.process.attendUntil(serving, outcome.then(afterPending<Outcome<StopReason>>));
      return { ...ended, fault: threads.fault, isInterrupted: threads.isInterrupted };
    } catch (error) {
      // A command that waits to push has made its commit already, and the sandbox may be gone before the decision.
      if (error instanceof Suspended && threads.isMidCall) await this.#opened?.checkpoints.save(serving, {});
      throw error;
    }
  }

  /** Saves the workspace as the program has left it, and gives its answer. `alongside` is stored with the snapshot. */
  async save(serving: Serving, alongside?: () => void): Promise<string> {
    const { threads, said } = this.#work as Work;
    this.#isResumed = false;
    const isFromModel = this.plan.program.askerOf !== undefined;
    // It answers some messages itself, such as its slash commands.
    if (isFromModel && !threads.answer && !threads.latestCall && said) serving.output.print(said);
    await this.#opened?.checkpoints.save(serving, {
      progress: threads.progress(serving),
      latest: threads.isInterrupted ? undefined : threads.answer,
      alongside() {
        noteUnanswered(serving.scope, []);
        alongside?.();
      },
    });
    return (isFromModel && threads.answer) || said;
  }

  /** The turn is over. */
  rest(): void {
    this.#work = undefined;
  }

  #outcomeOf<Value>(request: Promise<Value>): Promise<Outcome<Value>> {
    const answered = request.then(
      (value) => ({ value }),
      (refusal: unknown) => sleep(EXIT_MS, { refusal }),
    );
    const outcome = Promise.race([answered, this.process.ended.then((exit) => ({ exit }))]);
    // A worker may be lost during a pause, when nobody waits for this.
    outcome.catch(() => {});
    return outcome;
  }

  #hear(update: SessionUpdate): void {
    if (update.sessionUpdate === "available_commands_update") this.#commands.learn(update.availableCommands);
    const work = this.#work;
    if (!work || work.reported > MAX_REPORTED_CHARACTERS) return;
    const { threads, scripted } = work;
    const show = (record: (serving: Serving) => void): void =>
      void this.process.within((serving) => work === this.#work && record(serving)).catch(() => {});

    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      const text = update.content.text.slice(threads.repeats);
      threads.repeats = Math.max(threads.repeats - update.content.text.length, 0);
      work.said += text;
      work.reported += text.length;
      if (text && !this.plan.program.askerOf) show(({ output }) => output.print(text));
      return;
    }
    const id = "toolCallId" in update ? update.toolCallId : undefined;
    const own = id ? threads.shown.get(id) : undefined;
    if (update.sessionUpdate === "tool_call") work.said = "";
    if (update.sessionUpdate === "tool_call" && !own && this.plan.program.scripting) {
      scripted.set(update.toolCallId, threads.latestCall);
      work.reported += update.toolCallId.length;
    }
    const shown = id ? (own ?? scripted.get(id)) : threads.latestCall;
    if (!shown) return;
    for (const detail of work.details.read(update, own !== undefined)) {
      const { callId, namespace } = shown;
      const data = { tool_call_id: callId, detail, namespace };
      work.reported += JSON.stringify(detail).length;
      show(({ run }) => run.record([{ kind: "detailed", callId, detail }], [{ type: "tool.detailed", data }]));
    }
  }
}
