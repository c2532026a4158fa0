// A process in a sandbox outlives a pause, and a run does not. This carries the process's requests to whichever run of
// its turn is live, and holds them while none is.
import { type Deferred, deferred } from "../../common/deferred.ts";
import { EngineError } from "../../common/errors.ts";
import { Suspended } from "../run.ts";

/** Requests that were on their way as the run paused arrive within this time. */
const SETTLING_MS = 1000;

/** The process has been stopped, or its turn has ended. */
class Dismissed extends EngineError {
  constructor() {
    super(409, "The turn has ended");
  }
}

/** One run's time with the process. */
interface Shift<Context> {
  context: Context;
  working: number;
  /** Settles once nothing is under way any more, and the shift is over. */
  done: Deferred<void>;
  /** Set once it takes no new work. `reason` is absent if the process has ended. */
  end?: { reason?: unknown };
}

export class Bridge<Context> {
  #next = deferred<Shift<Context>>();
  #shift: Shift<Context> | undefined;
  /** The last shift to have stopped taking new work. It may still be finishing what it had begun. */
  #ending: Shift<Context> | undefined;
  #suspendedAt: number | undefined;
  #isClosed = false;
  /** The hang-up signals of the requests that a pause has held up. */
  readonly #heldUp = new WeakSet<AbortSignal>();
  /** The hang-up signals of the calls that have no answer yet. */
  readonly #openCalls = new Set<AbortSignal>();

  /** `onGiveUp` is called if the process stops waiting for a request that a pause holds up. */
  constructor(private readonly onGiveUp: () => void) {}

  /**
   * Serves the process with `context` until `ended` settles. Rejects with `Suspended` if the run pauses or parks first.
   * Either way, it first waits for work that has begun, so that no result is lost.
   */
  async attend<Result>(context: Context, ended: Promise<Result>): Promise<Result> {
    const shift: Shift<Context> = { context, working: 0, done: deferred() };
    this.#shift = shift;
    this.#suspendedAt = undefined;
    this.#next.resolve(shift);
    ended.then(
      () => this.#end(shift, undefined),
      (reason: unknown) => this.#end(shift, reason),
    );
    await shift.done.promise;
    return ended;
  }

  /** For brief work with no effect outside. A run that is about to pause still takes it, as a request may depend on it. */
  async within<Result>(work: (context: Context) => Promise<Result> | Result): Promise<Result> {
    for (;;) {
      const shift = this.#ending?.working ? this.#ending : (this.#shift ?? (await this.#next.promise));
      if (!shift.end || shift.working > 0) return this.#work(shift, work);
    }
  }

  /**
   * Does `work` in the live run, for a request that the process waits on until `hangUp` aborts. If a pause cuts it off,
   * it is done again in the next run, so it must bear repeating.
   */
  async request<Result>(hangUp: AbortSignal, work: (context: Context) => Promise<Result>): Promise<Result> {
    // Some clients time out and leave their connection open. All that shows of it is that they go on to something else.
    if (Date.now() - (this.#suspendedAt ?? Infinity) > SETTLING_MS) this.onGiveUp();
    for (;;) {
      const shift = this.#shift ?? (await this.#holdUp(hangUp));
      if (this.#isClosed) throw new Dismissed();
      try {
        if (!shift.end) return await this.#work(shift, work);
      } catch (error) {
        // The run has been given the error. The process need not be, since it is about to be stopped.
        if (!(error instanceof Suspended)) throw new Dismissed();
      }
    }
  }

  /**
   * As `request`, for a call with an effect. A pause uses up the client's time-out, which may then run out after the
   * decision, while the call is being made. The process would take a call that succeeded for one that failed.
   */
  async call<Result>(hangUp: AbortSignal, work: (context: Context) => Promise<Result>): Promise<Result> {
    const giveUp = (): void => void (this.#heldUp.has(hangUp) && this.onGiveUp());
    hangUp.addEventListener("abort", giveUp);
    this.#openCalls.add(hangUp);
    try {
      return await this.request(hangUp, work);
    } finally {
      hangUp.removeEventListener("abort", giveUp);
      this.#openCalls.delete(hangUp);
    }
  }

  /** A process that asks its model before it has the answer to such a call has probably timed out without hanging up. */
  noticeModelCall(): void {
    if ([...this.#openCalls].some((call) => this.#heldUp.has(call))) this.onGiveUp();
  }

  /** Rejects what waits for a run, and all that comes later. */
  close(): void {
    this.#isClosed = true;
    this.#next.reject(new Dismissed());
  }

  #holdUp(hangUp: AbortSignal): Promise<Shift<Context>> {
    if (this.#suspendedAt === undefined) return this.#next.promise;
    this.#heldUp.add(hangUp);
    const giveUp = (): void => this.onGiveUp();
    if (hangUp.aborted) giveUp();
    hangUp.addEventListener("abort", giveUp);
    return this.#next.promise.finally(() => hangUp.removeEventListener("abort", giveUp));
  }

  async #work<Result>(shift: Shift<Context>, work: (context: Context) => Promise<Result> | Result): Promise<Result> {
    shift.working++;
    try {
      return await work(shift.context);
    } catch (error) {
      this.#end(shift, error);
      throw error;
    } finally {
      shift.working--;
      this.#finishIfIdle(shift);
    }
  }

  /** Of several reasons to end, a fault wins over a pause, and a pause over the exit of the process. */
  #end(shift: Shift<Context>, reason: unknown): void {
    const before = shift.end?.reason;
    if (before === undefined || (before instanceof Suspended && reason !== undefined)) shift.end = { reason };
    if (this.#shift === shift) {
      this.#shift = undefined;
      this.#ending = shift;
      this.#next = deferred();
      if (this.#isClosed) this.close();
    }
    if (reason instanceof Suspended) this.#suspendedAt ??= Date.now();
    this.#finishIfIdle(shift);
  }

  #finishIfIdle({ end, working, done }: Shift<Context>): void {
    if (!end || working > 0) return;
    if (end.reason === undefined) done.resolve();
    else done.reject(end.reason);
  }
}
