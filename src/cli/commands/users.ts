import { existsSync } from "node:fs";
import { parseArgs } from "node:util";
import { z } from "zod";
import { Accounts, DAY_SECONDS, type User } from "../../access/accounts/accounts.ts";
import { digest } from "../../common/hash.ts";
import { DEV_DATA_DIRECTORY } from "../../settings/dev.ts";
import { type Environment, parseSettings } from "../../settings/settings.ts";
import { openStore } from "../../store/open-store.ts";
import { UsageError } from "../command.ts";

export const USAGE = `Usage: harness-engine users COMMAND

  add EMAIL [--name NAME] [--admin] [--team TEAM]...
                Add a user, or replace their role and teams, and print a sign-in link
  link EMAIL    Print a link that signs them in once, within a day
  key EMAIL     Print an API key that acts as them for 90 days
  list          List the users added here, and those who have signed in through the issuer
  remove USER   Forget a user, given by email or subject, and revoke their sessions, links and API keys`;

const OPTIONS = {
  name: { type: "string" },
  admin: { type: "boolean" },
  team: { type: "string", multiple: true },
} as const;

interface Request {
  who: string;
  options: { name?: string; admin?: boolean; team?: string[] };
  accounts: Accounts;
  origin: string;
}

function describe({ _id, email, admin, local, groups }: User): string {
  const role = local ? (admin ? "admin" : "user") : "issuer";
  return [email ?? "-", role, groups.join(",") || "-", _id].join("\t");
}

async function findLocal({ who, accounts }: Request): Promise<User | undefined> {
  return (await accounts.users()).find((user) => user.local && user.email === who.toLowerCase());
}

async function subjectOf(request: Request): Promise<string> {
  const user = await findLocal(request);
  if (!user) throw new UsageError(`No user '${request.who}' was added here. Use \`harness-engine users add\`.`);
  return user._id;
}

const COMMANDS: Record<string, (request: Request) => Promise<string>> = {
  async add(request) {
    const { who, options, accounts, origin } = request;
    const email = who.toLowerCase();
    if (!z.regexes.unicodeEmail.test(email)) throw new UsageError(`'${who}' is not an email address.`);
    const known = await findLocal(request);
    // The subject follows from the address, so someone who is removed and added again finds their conversations.
    const user: User = {
      _id: known?._id ?? `local-${digest([email]).slice(0, 32)}`,
      kind: "user",
      local: true,
      email,
      name: options.name ?? known?.name,
      admin: options.admin,
      groups: options.team ?? [],
    };
    await accounts.saveUser(user);
    return `${describe(user)}\n${await accounts.issueLink(origin, user._id)}`;
  },

  link: async (request) => request.accounts.issueLink(request.origin, await subjectOf(request)),

  key: async (request) =>
    (await request.accounts.issue("api_key", await subjectOf(request), 90 * DAY_SECONDS, "harness-engine users key"))
      .secret,

  list: async ({ accounts }) => ["EMAIL\tROLE\tTEAMS\tSUBJECT", ...(await accounts.users()).map(describe)].join("\n"),

  async remove({ who, accounts }) {
    const found = (await accounts.users()).filter((user) => user._id === who || user.email === who.toLowerCase());
    if (found.length === 0) throw new UsageError(`There is no user '${who}'.`);
    for (const user of found) await accounts.removeUser(user._id);
    return `Removed ${who}.`;
  },
};

export async function run(args: string[], environment: Environment): Promise<number> {
  const { values: options, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const [name = "", who = ""] = positionals;
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  const hasStrayOptions = name !== "add" && Object.keys(options).length > 0;
  if (!command || hasStrayOptions || positionals.length !== (name === "list" ? 1 : 2)) throw new UsageError(USAGE);

  const settings = parseSettings(environment);
  if (existsSync(DEV_DATA_DIRECTORY)) settings.HARNESS_ENGINE_DATA_DIR ??= DEV_DATA_DIRECTORY;
  const origin = settings.HARNESS_ENGINE_PUBLIC_URL ?? `http://127.0.0.1:${settings.PORT}`;
  const store = await openStore(settings);
  try {
    process.stdout.write(`${await command({ who, options, accounts: new Accounts(store), origin })}\n`);
    return 0;
  } finally {
    await store.close();
  }
}
