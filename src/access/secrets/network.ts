// What an agent's sandbox may reach, and with which credentials.
import type { Agent } from "../../domain/agent.ts";
import { type Authority, type ListedHost, listedHosts } from "../../domain/network.ts";
import type { Lender, Loan } from "./lender.ts";
import type { Outlet } from "./places.ts";

export interface ReachableHost extends Authority, Omit<Loan, "fill"> {
  /** An admin listed it. For any other, the address that is connected to must be public. */
  mayBeNonPublic: boolean;
  /** For `isUnattended`. */
  unattended: string[];
  /** By lower-case name, with their secrets in them. They may go only over HTTPS. Empty if there is a refusal. */
  headers: Record<string, string>;
}

/** `at` is the entry's index in `workspace.network`. */
export function outletsOfHost({ host, port, headers }: ListedHost, at: number): Outlet[] {
  return Object.entries(headers).map(([name, template]) => ({
    path: ["workspace", "network", at, "headers", name],
    template,
    destination: [host, port, name.toLowerCase()],
    authority: { host, port },
  }));
}

/** Call it for each request, with `scope.agent`. It makes at most one query, and keeps nothing. */
export async function networkOf(lender: Lender, agent: Agent): Promise<ReachableHost[]> {
  const { _id, created_at, harness_bindings, workspace } = agent;
  const entitlements = await lender.entitlementsOf({ type: "agent", _id, created_at, harness_bindings });
  return listedHosts(workspace.network).map((listed, at) => {
    const outlets = outletsOfHost(listed, at);
    const { fill, ...loan } = entitlements.borrow(outlets);
    const headers = loan.refusal ? [] : outlets.map((outlet) => [`${outlet.path.at(-1)}`.toLowerCase(), fill(outlet)]);
    return {
      ...listed,
      ...loan,
      headers: Object.fromEntries(headers),
      mayBeNonPublic: entitlements.mayBeNonPublic(listed),
    };
  });
}
