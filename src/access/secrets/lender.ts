// Gives the values of a document's secrets, for the one request that is about to be sent.
import { MIN_SECRET_CHARACTERS } from "../../common/redact.ts";
import { secretsOfValue } from "../../common/secret-parts.ts";
import { fillSecrets, secretsIn } from "../../domain/secrets.ts";
import {
  bindingAt,
  type Holder,
  hostFault,
  isGenuine,
  type ListedAuthority,
  nonPublicPlace,
  type Outlet,
  secretPlace,
} from "./places.ts";
import type { SecretRecord, Vault } from "./vault.ts";

export interface Loan {
  /** Why the request must not be sent, if a secret cannot be had. It holds no value, so anyone may be told. */
  refusal?: string;
  /** The text of one of the outlets, with its secrets in it. Do not call it if there is a refusal. */
  fill(outlet: Outlet, fillRest?: (text: string) => string): string;
  /** What must not come back in an answer: each value however short, and the credentials inside it. */
  redact: string[];
  /** The subjects whose personal secrets are among the values. */
  personal: string[];
}

/** What a document's bindings allow at the moment that they were read. */
export interface Entitlements {
  /** The outlets of one request. */
  borrow(outlets: readonly Outlet[]): Loan;
  mayBeNonPublic(authority: ListedAuthority): boolean;
}

const IS_HEADER_TEXT = /^[\t\x20-\x7e]*$/;

export class Lender {
  constructor(private readonly vault: Vault) {}

  /** Reads the store each time, so that a secret that was changed or deleted on any replica counts at once. */
  async entitlementsOf(holder: Holder): Promise<Entitlements> {
    const { vault } = this;
    const { harness_bindings: bindings = [] } = holder;
    const { records, signingKey } =
      bindings.length > 0
        ? await vault.read(bindings.flatMap(({ secret }) => secret ?? []))
        : { records: new Map<string, SecretRecord>(), signingKey: undefined };

    function lend(outlet: Outlet, reference: string): { value: string; subject?: string } | { fault: string } {
      const binding = bindingAt(holder, secretPlace(outlet, reference));
      const unreadable = { fault: "cannot be decrypted with the engine's keys" };
      if (binding && !signingKey) return unreadable;
      if (!binding?.secret || !isGenuine(signingKey, holder, binding)) {
        return { fault: "was not bound here by a save through the engine" };
      }
      const record = records.get(binding.secret);
      if (!record || record.incarnation !== binding.incarnation) return { fault: "has been deleted" };
      const [value, fault] = [vault.open(record), hostFault(record, outlet)];
      if (value === undefined) return unreadable;
      if (fault) return { fault };
      if (outlet.authority && !IS_HEADER_TEXT.test(value))
        return { fault: "is not one line of ASCII, as a header must be" };
      return { value, subject: record.subject };
    }

    return {
      borrow(outlets) {
        const [values, personal] = [new Map<string, string>(), new Set<string>()];
        // One name may mean two secrets in a document, if two editors each bound their own.
        const fill: Loan["fill"] = (outlet, fillRest) =>
          fillSecrets(outlet.template, (reference) => values.get(secretPlace(outlet, reference)) as string, fillRest);
        for (const outlet of outlets) {
          for (const reference of secretsIn(outlet.template)) {
            const lent = lend(outlet, reference);
            if ("fault" in lent) {
              const refusal = `The secret '${reference}' in ${outlet.path.join(".")} ${lent.fault}`;
              return { refusal, fill, redact: [], personal: [] };
            }
            values.set(secretPlace(outlet, reference), lent.value);
            if (lent.subject) personal.add(lent.subject);
          }
        }
        return { fill, redact: [...new Set([...values.values()].flatMap(partsOf))], personal: [...personal] };
      },
      mayBeNonPublic: (authority) => isGenuine(signingKey, holder, bindingAt(holder, nonPublicPlace(authority))),
    };
  }
}

function partsOf(value: string): string[] {
  return [value, ...secretsOfValue("secret", value).filter((part) => part.length >= MIN_SECRET_CHARACTERS)];
}
