// Users and their teams, for admins. A team is a name in its members' records, so it has no record of its own.

import type { Access } from "../../access/access.ts";
import { type Accounts, newLocalSubject, type User } from "../../access/accounts/accounts.ts";
import { actOnUser, rightsOf } from "../../access/audit/acts.ts";
import { groupName } from "../../access/teams.ts";
import { EngineError } from "../../common/errors.ts";
import type { Caller } from "../../domain/caller.ts";
import { matching, type Page, pageFrom, type Search } from "../paging.ts";
import type { Invitation, NewUser, TeamChange, TeamView, UserChange, UserView } from "./schemas.ts";
import { viewUser } from "./users.ts";

const teamsOf = ({ groups }: User): string[] => [...new Set(groups.map(groupName))];

function searchPage<Item>(
  items: Item[],
  query: Search,
  textsOf: (item: Item) => (string | null)[],
): Promise<Page<Item>> {
  return pageFrom(matching(items, query, textsOf), query, (some) => some);
}

/** `who` is an email or a subject, and came in the request's `field`. */
function findLocal(users: User[], who: string, field?: string): User {
  const named = users.filter(({ _id, email }) => _id === who || email === who.toLowerCase());
  const user = named.find(({ local }) => local);
  if (user) return user;
  const data = { field };
  if (named.length === 0) throw new EngineError(404, `There is no user '${who}'.`, { code: "user_not_found", data });
  const message = `'${who}' signs in through the identity provider, which sets their role and teams.`;
  throw new EngineError(409, message, { code: "user_not_local", data });
}

export class Directory {
  constructor(
    private readonly access: Pick<Access, "requireAdmin" | "requireWritable" | "audit">,
    private readonly accounts: Accounts,
  ) {}

  /** By email. */
  async users(caller: Caller, query: Search): Promise<Page<UserView>> {
    await this.access.requireAdmin(caller);
    const users = (await this.accounts.users()).map(viewUser);
    return searchPage(users, query, ({ subject, email, name, teams }) => [email ?? subject, name, ...teams]);
  }

  /** By name. */
  async teams(caller: Caller, query: Search): Promise<Page<TeamView>> {
    await this.access.requireAdmin(caller);
    return searchPage(await this.#teams(), query, ({ name }) => [name]);
  }

  /** `origin` is where the link leads. */
  async add(caller: Caller, { email, name, role, teams }: NewUser, origin: string): Promise<Invitation> {
    const isTaken = (users: User[]): boolean => users.some((other) => other.email === email && other._id !== _id);
    const taken = new EngineError(409, `${email} is already a user.`, {
      code: "user_exists",
      data: { field: "email" },
    });
    const _id = newLocalSubject();
    if (isTaken(await this.#usersToChange(caller))) throw taken;
    const [admin, groups] = [role === "admin", [...new Set(teams)]];
    const user: User = { _id, kind: "user", local: true, email, name: name || undefined, admin, groups };
    await this.access.audit.recordChange(caller, actOnUser("user.create", user, rightsOf(user)), async () => {
      await this.accounts.saveUser(user);
      // Addresses have no unique index. Of two requests at once, at least one sees the other here.
      if (!isTaken(await this.accounts.users())) return;
      await this.accounts.removeUser(_id);
      throw taken;
    });
    return { user: viewUser(user), link: await this.accounts.issueLink(origin, _id) };
  }

  async change(caller: Caller, who: string, { name, role, teams }: UserChange): Promise<UserView> {
    const user = findLocal(await this.#usersToChange(caller), who);
    if (user._id === caller.subject && user.admin && role === "user") {
      throw new EngineError(409, "You cannot give up your own role. Ask another admin.", { data: { field: "role" } });
    }
    const fields = {
      ...(name !== undefined && { name: name || undefined }),
      ...(role && { admin: role === "admin" }),
      ...(teams && { groups: [...new Set(teams)] }),
    };
    if (Object.keys(fields).length > 0) await this.#write(caller, user, fields);
    return viewUser({ ...user, ...fields });
  }

  /** Whoever holds the link can act as the user, so it is audited. */
  async link(caller: Caller, who: string, origin: string): Promise<Invitation> {
    const user = findLocal(await this.#usersToChange(caller), who);
    const link = await this.access.audit.recordChange(caller, actOnUser("user.link", user), () =>
      this.accounts.issueLink(origin, user._id),
    );
    return { user: viewUser(user), link };
  }

  async changeTeam(caller: Caller, { team, add = [], remove = [] }: TeamChange): Promise<TeamView> {
    const users = await this.#usersToChange(caller);
    const joining = add.map((who) => findLocal(users, who, "add"));
    const leaving = remove.map((who) => findLocal(users, who, "remove"));
    for (const user of new Set([...joining, ...leaving])) {
      const others = teamsOf(user).filter((name) => name !== team);
      await this.#write(caller, user, { groups: joining.includes(user) ? [...others, team] : others });
    }
    return (await this.#teams()).find(({ name }) => name === team) ?? { name: team, members: [] };
  }

  async #usersToChange(caller: Caller): Promise<User[]> {
    await this.access.requireAdmin(caller);
    this.access.requireWritable();
    return this.accounts.users();
  }

  async #write(caller: Caller, user: User, fields: Partial<User>): Promise<void> {
    const act = actOnUser("user.update", user, rightsOf({ ...user, ...fields }));
    await this.access.audit.recordChange(caller, act, () => this.accounts.changeUser(user._id, fields));
  }

  async #teams(): Promise<TeamView[]> {
    const teams = new Map<string, TeamView>();
    for (const user of await this.accounts.users()) {
      for (const name of teamsOf(user)) {
        const team = teams.get(name) ?? { name, members: [] };
        team.members.push(viewUser(user));
        teams.set(name, team);
      }
    }
    return [...teams.values()].sort((one, other) => one.name.localeCompare(other.name));
  }
}
