import type { Accounts } from "../../access/accounts/accounts.ts";

/** What people call whoever set a trigger off: an account's handle, an email address, or else the subject. */
export async function senderName(
  accounts: Pick<Accounts, "user">,
  subject: string | undefined,
): Promise<string | null> {
  const user = subject ? await accounts.user(subject) : undefined;
  return user?.handle ?? user?.email ?? subject ?? null;
}
