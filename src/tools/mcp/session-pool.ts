// Open sessions with MCP servers: one for each server, set of credentials and subject.
import type { Client } from "@modelcontextprotocol/client";
import { droppedFault, ServerFault, timeoutFault, toFault } from "./faults.ts";
import { Handshakes } from "./handshake.ts";
import type { Target } from "./target.ts";

const IDLE_MILLISECONDS = 5 * 60_000;

export interface PoolOptions {
  capacity: number;
  connectMilliseconds: number;
  onToolsChanged(target: Target): void;
}

interface Session {
  key: string;
  client: Promise<Client>;
  /** Calls off a handshake that is under way. */
  opening: AbortController;
  users: number;
  idleTimer: NodeJS.Timeout;
  /** Why the transport gave up. The SDK tells the requests in flight only that it closed. */
  fault?: ServerFault;
}

export class SessionPool {
  /** Least recently used first. */
  readonly #sessions = new Map<string, Session>();
  readonly #closing = new Set<Promise<void>>();
  readonly #handshakes: Handshakes;
  #closed = false;

  constructor(private readonly options: PoolOptions) {
    this.#handshakes = new Handshakes(options.connectMilliseconds);
  }

  /**
   * Runs `work` a second time only if the server refused the first for a session that it has forgotten. Rejects with a
   * `ServerFault`.
   */
  async use<Value>(target: Target, work: (client: Client) => Promise<Value>): Promise<Value> {
    try {
      return await this.#useOnce(target, work);
    } catch (error) {
      if (toFault(error).traits.sessionLost) return this.#useOnce(target, work);
      throw error;
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const session of this.#sessions.values()) this.#end(session);
    await Promise.all(this.#closing);
  }

  async #useOnce<Value>(target: Target, work: (client: Client) => Promise<Value>): Promise<Value> {
    const key = target.sessionKey;
    const session = this.#sessions.get(key) ?? this.#open(target);
    this.#sessions.delete(key);
    this.#sessions.set(key, session);
    session.users += 1;
    let connected = false;
    try {
      const client = await session.client;
      connected = true;
      return await work(client);
    } catch (error) {
      const fault = error instanceof ServerFault ? error : (session.fault ?? toFault(error));
      if (!connected || fault.traits.sessionLost) this.#retire(session);
      const { transient, output, challenge } = fault.traits;
      throw connected ? fault : new ServerFault(fault.message, { transient, output, challenge, undelivered: true });
    } finally {
      session.users -= 1;
      if (this.#sessions.get(key) === session) session.idleTimer.refresh();
      else if (session.users === 0) this.#end(session);
    }
  }

  #open(target: Target): Session {
    const { capacity, connectMilliseconds, onToolsChanged } = this.options;
    if (this.#closed) throw new ServerFault("The engine is stopping", { undelivered: true });
    if (this.#sessions.size >= capacity) this.#makeRoom();
    const opening = new AbortController();
    const timer = setTimeout(() => opening.abort(timeoutFault()), connectMilliseconds);
    const connecting = this.#handshakes.connect(target, () => onToolsChanged(target), opening.signal);
    const session: Session = {
      key: target.sessionKey,
      client: connecting.finally(() => clearTimeout(timer)).then((client) => this.#watch(session, client)),
      opening,
      users: 0,
      idleTimer: setTimeout(() => session.users === 0 && this.#end(session), IDLE_MILLISECONDS).unref(),
    };
    return session;
  }

  #watch(session: Session, client: Client): Client {
    client.onclose = () => this.#retire(session);
    // The SDK also reports here what harms no request, such as an answer that came too late.
    client.onerror = (error) => {
      if (error instanceof ServerFault) session.fault = error;
    };
    return client;
  }

  #makeRoom(): void {
    for (const session of this.#sessions.values()) {
      if (session.users > 0) continue;
      this.#end(session);
      return;
    }
    throw new ServerFault("Too many MCP sessions are busy", { transient: true, undelivered: true });
  }

  /** Gives the session no new work. Its last user ends it, so calls in flight keep their chance of an answer. */
  #retire(session: Session): void {
    clearTimeout(session.idleTimer);
    if (this.#sessions.get(session.key) === session) this.#sessions.delete(session.key);
  }

  #end(session: Session): void {
    this.#retire(session);
    session.opening.abort(droppedFault());
    const closing = session.client
      .then(
        (client) => client.close(),
        () => {},
      )
      .finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}
