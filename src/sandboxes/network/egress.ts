// Decides whether a sandbox's request may leave, and with which credentials.
import type { Lender } from "../../access/secrets/lender.ts";
import { networkOf, type ReachableHost } from "../../access/secrets/network.ts";
import type { Hold } from "../../common/byte-budget.ts";
import { type Authority, formatAuthority, parseAuthority } from "../../domain/network.ts";
import { portOf } from "../../network/proxy-routes.ts";
import {
  type NetworkHost,
  type NetworkRules,
  NotSent,
  type SandboxAnswer,
  type SandboxRequest,
  splitUrl,
} from "./host.ts";
import { notListed } from "./protocol.ts";
import { credentialsFor, type Upstream } from "./upstream.ts";
import { isWrite, mayGoUnattended } from "./writes.ts";

/** The agent's rules do not let the request out. */
export class Refusal extends NotSent {}

const waitsForApproval = (entry: ReachableHost, request: SandboxRequest): boolean =>
  Object.keys(credentialsFor(entry, request.url)).length > 0 && !mayGoUnattended(entry.unattended, request);

export class Egress {
  constructor(
    private readonly lender: Lender,
    private readonly upstream: Pick<Upstream, "send">,
  ) {}

  /** The entry of `workspace.network` that lets a request to `url` out. Rejects with a `Refusal` if none does. */
  async entryFor({ agent, isShared }: NetworkRules, url: string): Promise<ReachableHost> {
    const origin = new URL(splitUrl(url).origin);
    const target = parseAuthority(`${origin.hostname}:${portOf(origin)}`) as Authority;
    const usualPort = origin.protocol === "https:" ? 443 : 80;
    const entries = await networkOf(this.lender, agent);
    const entry = entries.find(({ host, port = usualPort }) => host === target.host && port === target.port);
    if (!entry) throw new Refusal(notListed(target));
    if (entry.refusal) throw new Refusal(entry.refusal);
    if (isShared && entry.personal.length > 0 && origin.protocol === "https:") {
      throw new Refusal(
        `${formatAuthority(entry)} gets a personal secret, which is withheld because another user has written to ` +
          "this workspace. Start a new conversation, or use a team's secret in the agent's workspace.network.",
      );
    }
    return entry;
  }

  /** Takes a request through the turn's record and its approval to its answer. `admitted` is from `entryFor`. */
  exchange(
    host: NetworkHost,
    admitted: ReachableHost,
    { request, hold, signal }: { request: SandboxRequest; hold: Hold; signal: AbortSignal },
  ): Promise<SandboxAnswer> {
    const writes = isWrite(request);
    // A write may wait for long, so the rules are read again for it.
    const latest = async (url: string): Promise<ReachableHost> =>
      writes ? this.entryFor(await host.rules(), url) : admitted;
    let isUnapproved = false;
    return host.exchange({
      request,
      isWrite: writes,
      hold,
      signal,
      async needsApproval() {
        const entry = await latest(request.url).catch((error: unknown) => {
          if (!(error instanceof Refusal)) throw error;
        });
        isUnapproved = !entry || !waitsForApproval(entry, request);
        return !isUnapproved;
      },
      send: async (stored, signal) => {
        const entry = await latest(stored.url);
        if (isUnapproved && waitsForApproval(entry, stored)) {
          throw new Refusal("The agent's workspace.network has just changed, and this request now needs approval.");
        }
        return this.upstream.send(stored, entry, { isWrite: writes, signal });
      },
    });
  }

  /** For an approved write whose sender has gone. */
  async sendStored(rules: NetworkRules, request: SandboxRequest, signal: AbortSignal): Promise<SandboxAnswer> {
    return this.upstream.send(request, await this.entryFor(rules, request.url), { isWrite: true, signal });
  }
}
