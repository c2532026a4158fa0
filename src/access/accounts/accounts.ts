// Users that the engine keeps a record of, and the secrets that it has given them. Only a secret's digest is stored.
import { randomBytes, randomUUID } from "node:crypto";
import { DAY_SECONDS } from "../../common/day.ts";
import { digest } from "../../common/hash.ts";
import type { Caller } from "../../domain/caller.ts";
import { type CachedReader, createCachedReader } from "../../store/cached-reader.ts";
import type { Collection, Store, Where } from "../../store/store.ts";
import { Removals } from "./removals.ts";

export const SIGN_IN_LINK_PATH = "/api/auth/link";

const PREFIXES = { link: "hel_", session: "hes_", api_key: "hek_" };
type Kind = keyof typeof PREFIXES;

export interface User {
  /** The subject. */
  _id: string;
  kind: Caller["kind"];
  email?: string;
  name?: string;
  groups: string[];
  /** Added on the host. Anyone else is recorded as the issuer last described them. */
  local?: boolean;
  admin?: boolean;
  /** `TEAM/NAME`. Only a team's service account has one. */
  handle?: string;
}

/** Its `groups` hold its team if it is a member, and are otherwise empty. */
export interface ServiceAccount extends User {
  handle: string;
  team: string;
  created_at: Date;
}

export interface Credential {
  _id: string;
  kind: Kind;
  subject: string;
  name?: string;
  /** The last few characters, by which its owner can tell it from others. */
  ending: string;
  created_at: Date;
  expires_at: Date;
}

const idOf = (kind: Kind, secret: string): string => digest([kind, secret]);

const isValid = (credential: Credential | undefined): boolean => (credential?.expires_at.getTime() ?? 0) > Date.now();

/** A new subject each time, so that whoever is given a removed user's address gets nothing of theirs. */
export const newLocalSubject = (): string => `local-${randomUUID()}`;

export class Accounts {
  readonly removals: Removals;
  readonly #users: Collection<User>;
  readonly #serviceAccounts: Collection<ServiceAccount>;
  readonly #credentials: Collection<Credential>;
  readonly #userReader: CachedReader<User>;
  readonly #credentialReader: CachedReader<Credential>;

  constructor(store: Store) {
    this.removals = new Removals(store);
    this.#users = store.collection("harness_users");
    this.#serviceAccounts = store.collection("harness_users");
    this.#credentials = store.collection("harness_credentials");
    this.#userReader = createCachedReader(this.#users, (document) => document as User);
    this.#credentialReader = createCachedReader(this.#credentials, (document) => document as Credential);
  }

  /** Without teams' service accounts. */
  users(): Promise<User[]> {
    return this.#users.find({ where: { handle: { $exists: false } }, sort: { email: 1 } });
  }

  serviceAccounts(where: Where<ServiceAccount>): Promise<ServiceAccount[]> {
    return this.#serviceAccounts.find({ where: { $and: [{ handle: { $gt: "" } }, where] }, sort: { handle: 1 } });
  }

  /** Resolves to false if its handle is taken. */
  addServiceAccount(account: ServiceAccount): Promise<boolean> {
    return this.#serviceAccounts.insert(account);
  }

  user(subject: string): Promise<User | undefined> {
    return this.#userReader.get(subject);
  }

  usersAmong(subjects: string[]): Promise<User[]> {
    return this.#users.find({ where: { _id: { $in: subjects } } });
  }

  async saveUser(user: User): Promise<void> {
    await this.#users.put(user);
    this.#userReader.forget(user._id);
  }

  /** Unlike `saveUser`, it cannot bring back a user who has just been removed. */
  async changeUser(subject: string, fields: Partial<Pick<User, "name" | "admin" | "groups">>): Promise<void> {
    await this.#users.update({ _id: subject }, fields);
    this.#userReader.forget(subject);
  }

  /** Records what the issuer has just said of a caller. */
  remember({ subject, kind, email, groups, profile }: Caller): Promise<void> {
    const name = typeof profile.name === "string" ? profile.name : undefined;
    return this.saveUser({ _id: subject, kind, email, name, groups });
  }

  /** Their sessions and keys, and the tokens that their issuer has given them so far. */
  async revokeAll(subject: string): Promise<void> {
    await Promise.all([this.#credentials.delete({ subject }), this.removals.record(subject)]);
  }

  /** Secrets go first, or they would work again if the user were added back after a failure here. */
  async removeUser(subject: string): Promise<void> {
    await this.revokeAll(subject);
    await this.#users.delete({ _id: subject });
    this.#userReader.forget(subject);
  }

  async issue(
    kind: Kind,
    subject: string,
    seconds: number,
    name?: string,
  ): Promise<{ secret: string; credential: Credential }> {
    const secret = PREFIXES[kind] + randomBytes(32).toString("base64url");
    const now = new Date();
    const expiry = new Date(now.getTime() + seconds * 1000);
    const credential = {
      _id: idOf(kind, secret),
      kind,
      subject,
      name,
      ending: secret.slice(-4),
      created_at: now,
      expires_at: expiry,
    };
    await Promise.all([this.#credentials.put(credential), this.#credentials.delete({ expires_at: { $lt: now } })]);
    return { secret, credential };
  }

  /** A link that signs its user in once, within a day. */
  async issueLink(origin: string, subject: string): Promise<string> {
    return `${origin}${SIGN_IN_LINK_PATH}?token=${(await this.issue("link", subject, DAY_SECONDS)).secret}`;
  }

  /** Resolves to the link's subject for whoever is first to spend it. */
  async spendLink(secret: string): Promise<string | undefined> {
    const link = await this.#find("link", secret);
    return link && (await this.revoke(link)) ? link.subject : undefined;
  }

  async callerOf(kind: "session" | "api_key", secret: string): Promise<Caller | undefined> {
    const credential = await this.#find(kind, secret);
    const user = credential && (await this.#userReader.get(credential.subject));
    if (!user) return undefined;
    const { _id: subject, email, name, groups } = user;
    const profile = { sub: subject, email: email ?? null, name: name ?? null, groups };
    const shown = { viaGateway: false, via: kind, ...(kind === "api_key" && { keyId: credential._id }) };
    return { subject, kind: user.kind, ...shown, localAdmin: user.admin, email, groups, profile };
  }

  /** The caller with the role and teams that they have now, or undefined if they have been removed. */
  async current(caller: Caller): Promise<Caller | undefined> {
    if (caller.via === "trigger") return caller;
    if (caller.via !== "session" && caller.via !== "api_key") {
      return (await this.removals.includes(caller, { afresh: true })) ? undefined : caller;
    }
    const user = await this.#userReader.reread(caller.subject);
    return user && { ...caller, localAdmin: user.admin, groups: user.groups };
  }

  /** Whether the caller showed an API key that has since been revoked, or has expired. */
  async hasLostKey({ keyId }: Caller): Promise<boolean> {
    return keyId !== undefined && !isValid(await this.#credentialReader.reread(keyId));
  }

  apiKeysOf(subject: string): Promise<Credential[]> {
    const where = { subject, kind: "api_key", expires_at: { $gt: new Date() } };
    return this.#credentials.find({ where, sort: { created_at: -1 } });
  }

  async endSession(secret: string): Promise<void> {
    const session = await this.#find("session", secret);
    if (session) await this.revoke(session);
  }

  /** Resolves to false if that subject has no such credential. Other replicas stop taking it within a second. */
  async revoke({ _id, kind, subject }: Pick<Credential, "_id" | "kind" | "subject">): Promise<boolean> {
    const deleted = await this.#credentials.delete({ _id, kind, subject });
    this.#credentialReader.forget(_id);
    return deleted === 1;
  }

  async #find(kind: Kind, secret: string): Promise<Credential | undefined> {
    const found = secret.startsWith(PREFIXES[kind]) ? await this.#credentialReader.get(idOf(kind, secret)) : undefined;
    return isValid(found) ? found : undefined;
  }
}
