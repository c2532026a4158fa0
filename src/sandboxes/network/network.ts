// The engine's end of the sandboxes' network: it takes the connections that a process makes.
import type { Lender } from "../../access/secrets/lender.ts";
import type { ByteBudget } from "../../common/byte-budget.ts";
import type { Log } from "../../common/log.ts";
import type { Agent } from "../../domain/agent.ts";
import { formatAuthority, listedHosts, parseAuthority } from "../../domain/network.ts";
import type { NetworkSettings } from "../../settings/network.ts";
import type { WorkerLink } from "../link.ts";
import type { CertificateAuthority } from "./certificates.ts";
import { Egress } from "./egress.ts";
import type { NetworkHost } from "./host.ts";
import { type NetworkGrant, networkChannelOf, notListed } from "./protocol.ts";
import { Tunnel } from "./tunnel.ts";
import { Upstream } from "./upstream.ts";

export interface NetworkParts {
  settings: NetworkSettings;
  lender: Lender;
  budget: Pick<ByteBudget, "hold">;
  log: Log;
}

/** The network of one process. */
export interface OpenNetwork {
  /** For the worker that starts it. */
  grant(): Promise<NetworkGrant>;
  /** Breaks its connections, and takes no more. */
  close(): void;
}

export class SandboxNetwork {
  readonly egress: Egress;

  readonly #upstream: Upstream;
  readonly #authorities = new WeakMap<WorkerLink, Promise<CertificateAuthority>>();

  constructor(private readonly parts: NetworkParts) {
    this.#upstream = new Upstream(parts.settings);
    this.egress = new Egress(parts.lender, this.#upstream);
  }

  /** `id` cannot be guessed. `agent` only tells the worker how to route: `host` is asked about each request. */
  open(link: WorkerLink, id: string, agent: Agent, host: NetworkHost): OpenNetwork {
    const listed = listedHosts(agent.workspace.network).flatMap((entry) =>
      (entry.port ? [entry.port] : [80, 443]).map((port) => formatAuthority({ ...entry, port })),
    );
    let authority: CertificateAuthority | undefined;
    const close = link.channels.acceptUntilClosed(networkChannelOf(id), (channel, params) => {
      const target = typeof params === "string" ? parseAuthority(params) : undefined;
      if (!target?.port) return void channel.destroy();
      const address = formatAuthority(target);
      const tunnel = authority && new Tunnel({ ...this.parts, egress: this.egress, host, authority }, target);
      channel
        .on("error", () => {})
        .once("close", () => {
          const why = tunnel ? tunnel.fault(listed.includes(address)) : notListed(target);
          if (why) host.refused({ method: "CONNECT", url: address }, why);
        });
      if (tunnel) tunnel.serve(channel).catch(() => channel.destroy());
      else channel.destroy();
    });
    return {
      grant: async () => {
        if (listed.length > 0) authority = await this.#authorityOf(link);
        return { id, listed, certificate: authority?.certificate };
      },
      close,
    };
  }

  close(): Promise<void> {
    return this.#upstream.close();
  }

  #authorityOf(link: WorkerLink): Promise<CertificateAuthority> {
    // The library is slow to load, and most engines never need it.
    const authority = this.#authorities.get(link) ?? import("./certificates.ts").then((it) => it.createAuthority());
    this.#authorities.set(link, authority);
    return authority;
  }
}
