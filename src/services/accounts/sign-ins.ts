import { z } from "zod";
import type { Access } from "../../access/access.ts";
import type { Accounts } from "../../access/accounts/accounts.ts";
import { DAY_SECONDS } from "../../common/day.ts";
import type { Caller } from "../../domain/caller.ts";
import type { Actor } from "../../domain/turn.ts";
import type { Settings } from "../../settings/settings.ts";

/** A local user's rights are read from the store with each request, so a long session never keeps stale ones. */
const LINK_SESSION_SECONDS = 30 * DAY_SECONDS;

export const meSchema = z.object({
  subject: z.string(),
  email: z.string().nullable(),
  name: z.string().nullable(),
  groups: z.array(z.string()).readonly(),
  is_admin: z.boolean(),
  read_only: z.boolean().describe("Another service manages agents and who may use them."),
});

export interface BrowserSession {
  secret: string;
  seconds: number;
}

export interface SignInsParts {
  accounts: Accounts;
  access: Access;
  settings: Pick<Settings, "HARNESS_ENGINE_SESSION_SECONDS">;
}

const textOrNull = (claim: unknown): string | null => (typeof claim === "string" ? claim : null);

/** Starts and ends the sessions that browsers hold in a cookie. */
export class SignIns {
  constructor(private readonly parts: SignInsParts) {}

  /** Undefined if the link has been used or has expired. */
  async withLink(token: string): Promise<BrowserSession | undefined> {
    const { accounts } = this.parts;
    const subject = await accounts.spendLink(token);
    if (!subject) return undefined;
    return this.#start({ subject, email: (await accounts.user(subject))?.email }, "link", LINK_SESSION_SECONDS);
  }

  /** For a caller whom the issuer has just vouched for. */
  async fromIssuer(caller: Caller): Promise<BrowserSession> {
    await this.parts.accounts.remember(caller);
    return this.#start(caller, "issuer", this.parts.settings.HARNESS_ENGINE_SESSION_SECONDS);
  }

  async isValid(secret: string): Promise<boolean> {
    return (await this.parts.accounts.callerOf("session", secret)) !== undefined;
  }

  async end(secret: string): Promise<void> {
    const { accounts, access } = this.parts;
    const caller = await accounts.callerOf("session", secret);
    if (caller) await access.audit.recordChange(caller, { action: "session.end" }, () => accounts.endSession(secret));
  }

  async describe(caller: Caller): Promise<z.output<typeof meSchema>> {
    const { access } = this.parts;
    return {
      subject: caller.subject,
      email: textOrNull(caller.profile.email),
      name: textOrNull(caller.profile.name),
      groups: caller.groups,
      is_admin: await access.isAdmin(caller),
      read_only: access.readOnly,
    };
  }

  async #start(user: Actor, method: "link" | "issuer", seconds: number): Promise<BrowserSession> {
    const { accounts, access } = this.parts;
    const { secret } = await access.audit.recordChange(user, { action: "session.start", details: { method } }, () =>
      accounts.issue("session", user.subject, seconds),
    );
    return { secret, seconds };
  }
}
