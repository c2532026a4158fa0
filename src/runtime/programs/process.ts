// One start of a program in a sandbox, with its wires. It can outlive a pause, and is then served by the next run.
import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import type { Attachments } from "../../attachments/attachments.ts";
import { abortable } from "../../common/abortable.ts";
import { deferred } from "../../common/deferred.ts";
import type { Relay } from "../../models/relay/relay.ts";
import type { Acceptor } from "../../sandboxes/channels.ts";
import type { WorkerLink } from "../../sandboxes/link.ts";
import type { SandboxNetwork } from "../../sandboxes/network/network.ts";
import { channelsOf, type Exit, isSetup, type Launch, MCP_PATH } from "../../sandboxes/protocol.ts";
import { Suspended } from "../run.ts";
import { Bridge } from "./bridge.ts";
import { type CallOutcome, type CallRequest, makeCall, type Wires } from "./calls.ts";
import type { Follower } from "./follower.ts";
import { McpWire } from "./mcp-wire.ts";
import { ModelWire } from "./model-wire.ts";
import { NetworkWire } from "./network-wire.ts";
import { Replay } from "./replay.ts";
import type { RequestRoom } from "./request-room.ts";
import type { Serving } from "./serving.ts";

export interface ProcessParts {
  attachments: Attachments;
  requestRoom: RequestRoom;
  relay: Pick<Relay, "serve">;
  network: Pick<SandboxNetwork, "open">;
}

export interface ProcessPlan {
  /** See `ExchangeRecord`. */
  by?: string;
  launch: Omit<Launch, "id" | "limits" | "network">;
  /** Whether it could be started again, should it stop waiting during a pause. */
  canRestart: boolean;
  /** Each takes a piece of standard output or standard error. To throw is to stop the process, and fail with that. */
  onOutput(serving: Serving, text: string): void;
  onLog(serving: Serving, text: string): void;
  /** Takes standard input and output in place of `onOutput`. `address` is that of the wires, within the sandbox. */
  converse?(stream: Duplex, address: string): void;
  follower?: Follower;
}

export class HostedProcess {
  /** Also the secret in the address of its wires, for a sandbox that shares this machine's loopback. */
  readonly id: string = randomUUID();
  readonly model: ModelWire;
  readonly replay: Replay;

  readonly #wires: Wires;
  readonly #mcp: McpWire;
  readonly #ended = deferred<Exit | undefined>();
  /** Run when it stops. */
  readonly #releases: (() => void)[] = [];
  readonly #reading: Promise<void>[] = [];
  #serving: Serving;
  #isStopped = false;

  constructor(
    private readonly parts: ProcessParts,
    link: WorkerLink,
    serving: Serving,
    readonly plan: ProcessPlan,
  ) {
    this.#serving = serving;
    this.replay = new Replay(serving.records(plan.by));
    this.replay.tell(() => plan.launch.input ?? "");
    const bridge = new Bridge<Serving>(() => plan.canRestart && this.stop());
    this.#wires = { bridge, replay: this.replay, by: plan.by };
    this.#mcp = new McpWire(this.#wires, parts.attachments);
    this.model = new ModelWire(
      this.#wires,
      () => this.#serving,
      (name) => this.#mcp.offers(name),
      plan.follower,
    );

    // It never listens: its connections are channels from the worker.
    const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
      this.#route(request, response).catch(() => response.destroy());
    });
    const names = channelsOf(this.id);
    if (!isSetup(plan.launch)) this.#accept(link, names.wires, (stream) => server.emit("connection", stream));
    this.#accept(link, names.output, (stream, address) =>
      plan.converse ? plan.converse(stream, String(address)) : this.#read(stream, plan.onOutput),
    );
    this.#accept(link, names.log, (stream) => this.#read(stream, plan.onLog));
    const { scope } = serving;
    const network = parts.network.open(
      link,
      this.id,
      scope.agent,
      new NetworkWire(this.#wires, parts.attachments, scope, !plan.by),
    );
    this.#releases.push(network.close);
    link
      .oneAtATime(async () => link.launch({ ...plan.launch, id: this.id, network: await network.grant() }))
      .then((exit) => Promise.all(this.#reading).then(() => this.#ended.resolve(exit)), this.#ended.reject);
  }

  /** Resolves to undefined if it was stopped. */
  get ended(): Promise<Exit | undefined> {
    return this.#ended.promise;
  }

  /** Does brief work in the live run, or in the next. */
  within(work: (serving: Serving) => void): Promise<void> {
    return this.#wires.bridge.within(work);
  }

  /** For a request that comes by its standard output, and not by one of the wires. */
  call(request: CallRequest): Promise<CallOutcome> {
    return makeCall(this.#wires, request);
  }

  get isStopped(): boolean {
    return this.#isStopped;
  }

  /**
   * Serves it until it exits. Resolves to undefined if it gave up waiting during a pause and was stopped, and so has to
   * be started again. If the run pauses or parks, this rejects with `Suspended` and leaves the process waiting.
   */
  async attend(serving: Serving): Promise<Exit | undefined> {
    const exit = await this.attendUntil(serving, this.ended);
    this.stop();
    return exit;
  }

  /** The same, for a process that goes on after its work is `done`. What it asks for later waits for the next call. */
  async attendUntil<Result>(serving: Serving, done: Promise<Result>): Promise<Result> {
    this.#serving = serving;
    try {
      return await abortable(this.#wires.bridge.attend(serving, done), serving.scope.signal);
    } catch (error) {
      if (!(error instanceof Suspended)) this.stop();
      throw error;
    }
  }

  /** The worker kills a process whose channels are closed. */
  stop(): void {
    this.#isStopped = true;
    this.#wires.bridge.close();
    this.#ended.resolve(undefined);
    for (const release of this.#releases.splice(0)) release();
  }

  #accept(link: WorkerLink, name: string, take: Acceptor): void {
    this.#releases.push(link.channels.acceptUntilClosed(name, take));
  }

  #read(stream: Duplex, take: ProcessPlan["onOutput"]): void {
    const read = async (): Promise<void> => {
      for await (const text of stream.setEncoding("utf8").iterator({ destroyOnReturn: false })) {
        await this.#wires.bridge.within((serving) => take(serving, text));
      }
    };
    // The run hears of a fault from the bridge, and of a lost worker from the link.
    this.#reading.push(read().catch(() => {}));
  }

  async #route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const prefix = `/${this.id}`;
    if (!request.url?.startsWith(`${prefix}/`)) return void response.writeHead(404).end();
    if (!this.parts.requestRoom.admit(this.#serving.scope.caller.subject, request, response)) return;
    request.url = request.url.slice(prefix.length);
    const isMcp = request.url.replace(/\/?(\?.*)?$/, "") === MCP_PATH;
    await (isMcp ? this.#mcp.serve(request, response) : this.parts.relay.serve(request, response, this.model));
  }
}
