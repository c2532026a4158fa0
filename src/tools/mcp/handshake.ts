// Finds the revision of MCP that a server speaks. Up to 2025-11-25 a session begins with `initialize`. From 2026-07-28
// there is no handshake, and `server/discover` tells what the server supports.

import { Client } from "@modelcontextprotocol/client";
import { LRUCache } from "lru-cache";
import { abortable } from "../../common/abortable.ts";
import { VERSION } from "../../common/version.ts";
import { takeQuestions } from "./elicitation.ts";
import { type ServerFault, toFault } from "./faults.ts";
import type { Target } from "./target.ts";

const STATELESS_REVISION = "2026-07-28";

function createClient(isStateless: boolean, onToolsChanged: () => void): Client {
  const mode = isStateless ? { pin: STATELESS_REVISION } : "legacy";
  const client = new Client(
    { name: "harness-engine", version: VERSION },
    { versionNegotiation: { mode }, capabilities: { elicitation: { form: {} } } },
  );
  takeQuestions(client);
  // Leaves these results to our own schemas. The SDK's refuse a whole list for one bad tool, and a result for one part.
  for (const method of ["tools/list", "tools/call"]) client.acceptResultType(method, "complete");
  client.fallbackNotificationHandler = async ({ method }) => {
    if (method === "notifications/tools/list_changed") onToolsChanged();
  };
  return client;
}

export class Handshakes {
  /** The keys of targets that refused `initialize`, so that each user's session does not ask again. */
  readonly #stateless = new LRUCache<string, true>({ max: 10_000 });

  constructor(private readonly timeout: number) {}

  /**
   * `initialize` comes first, because every server answers or refuses it. An older server that is first sent a method
   * which it does not know may stay silent or exit. Rejects with a `ServerFault`, and then leaves nothing open.
   */
  async connect(target: Target, onToolsChanged: () => void, signal: AbortSignal): Promise<Client> {
    const wasStateless = this.#stateless.has(target.key);
    const client = await this.#attempt(target, wasStateless, onToolsChanged, signal).catch((first: ServerFault) => {
      this.#stateless.delete(target.key);
      if (!first.traits.refused) throw first;
      return this.#attempt(target, !wasStateless, onToolsChanged, signal).catch((second: ServerFault) => {
        throw second.traits.refused && !second.traits.otherRevision ? first : second;
      });
    });
    if (client.getProtocolEra() !== "modern") return client;
    this.#stateless.set(target.key, true);
    // Such a server tells of new tools only if asked to. Over HTTP that would hold a connection for each idle session.
    if (target.isProcess && client.getServerCapabilities()?.tools?.listChanged) {
      client.listen({ toolsListChanged: true }, { timeout: this.timeout }).catch(() => {});
    }
    return client;
  }

  async #attempt(
    target: Target,
    isStateless: boolean,
    onToolsChanged: () => void,
    signal: AbortSignal,
  ): Promise<Client> {
    if (signal.aborted) throw toFault(signal.reason);
    const client = createClient(isStateless, onToolsChanged);
    const transport = target.createTransport();
    // Why the transport gave up. The SDK says only that it closed.
    let fault: ServerFault | undefined;
    transport.onerror = (error) => {
      fault = toFault(error);
    };
    try {
      await abortable(client.connect(transport, { timeout: this.timeout }), signal);
      return client;
    } catch (error) {
      const cause = fault ?? toFault(error);
      await transport.close();
      throw cause;
    }
  }
}
