// The stored secrets that a server is sent.
import { isDeepStrictEqual } from "node:util";
import type { Lender, Loan } from "../../access/secrets/lender.ts";
import type { Holder } from "../../access/secrets/places.ts";
import type { McpEnvironment } from "../../settings/mcp.ts";
import { unsent } from "./faults.ts";
import { outletsOf } from "./outlets.ts";
import type { McpServer } from "./server.ts";
import { fillVariables, type SecretFiller } from "./variables.ts";

export interface ServerSecrets extends Pick<Loan, "redact"> {
  fill: SecretFiller;
  /** Asks the store whether they would still be sent, with the same values. */
  areCurrent(): Promise<boolean>;
}

/** Undefined for a server that names none. Rejects with a `ServerFault` if one cannot be had. */
export async function borrowSecrets(
  lender: Lender,
  server: McpServer,
  holder: Holder,
  environment: McpEnvironment,
): Promise<ServerSecrets | undefined> {
  if (outletsOf(server, undefined).length === 0) return undefined;
  const outlets = outletsOf(server, fillVariables(server, environment).endpoint);
  const borrow = async (): Promise<Loan> => (await lender.entitlementsOf(holder)).borrow(outlets);
  const textsOf = ({ refusal, fill }: Loan): unknown => refusal ?? outlets.map((outlet) => fill(outlet));
  const loan = await borrow();
  if (loan.refusal) throw unsent(server, loan.refusal);
  return {
    redact: loan.redact,
    fill(name, fillRest) {
      const outlet = outlets.find(({ path }) => path[1] === name);
      return outlet && loan.fill(outlet, fillRest);
    },
    areCurrent: async () => isDeepStrictEqual(textsOf(await borrow()), textsOf(loan)),
  };
}
