// A database is bound, once, to an environment, a name and a cluster, so that a run can prove where it is.
import { Binary, type Collection, UUID } from "mongodb";
import { ignoring, Refusal, ServerCode } from "../errors.ts";
import { describePlace } from "../format.ts";
import { fingerprintOf, hello } from "./cluster.ts";
import { actorOf, recordEvent } from "./events.ts";
import { type Actor, type DatabaseOptions, openStore, type Store } from "./store.ts";

const bindingCollection = "runtimeEnvironmentBinding";

/** Where the deployment believes that it is. */
export interface ExpectedBinding {
  environment?: string;
  database?: string;
  cluster?: string;
  /** What the service runs as: the part of `environment` before any colon. */
  runtimeEnvironment?: string;
  /** Environment names to accept beside the standard ones. */
  environments?: string[];
}

export interface BindOptions extends DatabaseOptions {
  binding?: ExpectedBinding;
  actor?: string;
}

export interface Place {
  environmentId: string;
  databaseName: string;
  clusterFingerprint: string;
}

export interface Binding extends Place {
  bindingEpoch: string;
  boundAtUtc: Date;
  boundBy: Actor;
  announcementDelivery: "production" | "testSink" | "disabled";
}

type StoredBinding = Omit<Binding, "bindingEpoch"> & { bindingEpoch: Binary };
type BindingRecord = StoredBinding & { _id: string; history?: StoredBinding[] };

function bindings({ db }: Store): Collection<BindingRecord> {
  return db.collection(bindingCollection, { readConcern: { level: "majority" } });
}

export async function readBinding(store: Store): Promise<Binding | null> {
  const record = await bindings(store).findOne({ _id: "binding" });
  return record && bindingOf(record);
}

/** Binds an unbound database. The same binding again changes nothing, and a different one is refused. */
export async function bind(options: BindOptions): Promise<Binding> {
  const store = openStore(options);
  const fresh = await newBinding(store, options);
  const inserted = await bindings(store)
    .insertOne({ _id: "binding", ...fresh })
    .catch(ignoring(ServerCode.duplicateKey));
  if (inserted) await recordEvent(store, "environment_bound", bindingOf(fresh));

  // A local read, since the winner of a race may not have reached a majority yet.
  const record = await bindings(store).findOne({ _id: "binding" }, { readConcern: "local" });
  if (record && describePlace(record) === describePlace(fresh)) return bindingOf(record);
  const current = bindingOf(record ?? fresh);
  throw new Refusal(
    `This database is already bound to ${describePlace(current)}. ` +
      `If it is a copy or has moved, run "rebind --replace-epoch ${current.bindingEpoch}".`,
  );
}

/** Replaces the one binding that has this epoch, and keeps it in the record's history. */
export async function rebind(options: BindOptions & { replaceEpoch: string }): Promise<Binding> {
  const store = openStore(options);
  const fresh = await newBinding(store, options);
  const epoch = options.replaceEpoch.toLowerCase();
  const record = await bindings(store).findOne({ _id: "binding" });
  if (!record) throw new Refusal('This database is not bound. Run "bind".');

  const { _id, history = [], ...current } = record;
  const last = history.at(-1);
  const isRetry = last && bindingOf(last).bindingEpoch === epoch && describePlace(current) === describePlace(fresh);
  if (isRetry) return bindingOf(record);
  if (bindingOf(record).bindingEpoch !== epoch) {
    throw new Refusal(`The binding's epoch is not ${epoch}. "status" shows the current one.`);
  }

  const { matchedCount } = await bindings(store).updateOne(
    { _id, bindingEpoch: current.bindingEpoch },
    { $set: fresh, $push: { history: current } },
  );
  if (matchedCount === 0) return rebind(options);
  await recordEvent(store, "environment_rebound", { ...bindingOf(fresh), replacedEpoch: epoch });
  return bindingOf(fresh);
}

/** Refuses unless the expected values, the live database and its binding all agree. */
export async function requireBinding(store: Store, expected: ExpectedBinding = {}, reason: string): Promise<void> {
  const fingerprint = fingerprintOf(await hello(store.db));
  const mismatches = bindingMismatches(store, expected, fingerprint, await readBinding(store));
  if (mismatches.length > 0) throw new Refusal([reason, ...mismatches].join("\n  "));
}

export function bindingMismatches(
  store: Store,
  expected: ExpectedBinding,
  fingerprint: string | null,
  binding: Binding | null,
): string[] {
  const mismatches = liveMismatches(store, expected, fingerprint);
  const place = placeOf(expected);
  if (!binding) mismatches.push('This database is not bound. Run "bind".');
  else if (place && describePlace(place) !== describePlace(binding)) {
    mismatches.push(`This database is bound to ${describePlace(binding)}, not to ${describePlace(place)}.`);
  }
  return mismatches;
}

function liveMismatches({ db }: Store, expected: ExpectedBinding, fingerprint: string | null): string[] {
  const { environment, database, cluster, runtimeEnvironment, environments = [] } = expected;
  const mismatches = Object.entries({ environment, database, cluster })
    .filter(([, value]) => !value)
    .map(([name]) => `The expected ${name} is not set (--binding-expected-${name}).`);

  if (environment && !isEnvironment(environment, environments)) {
    const names = ["production", "staging", "preview:pr-N", "local:NAME", ...environments].join(", ");
    mismatches.push(`The expected environment '${environment}' is not one of ${names} (--environments adds more).`);
  } else if (environment && runtimeEnvironment !== environment.split(":")[0]) {
    const found = runtimeEnvironment ? `is '${runtimeEnvironment}'` : "is not set (--runtime-environment)";
    mismatches.push(`The runtime environment ${found}, but '${environment}' runs as '${environment.split(":")[0]}'.`);
  }
  if (database && database !== db.databaseName) {
    mismatches.push(`The configured database '${db.databaseName}' does not equal the expected database '${database}'.`);
  }
  if (cluster && cluster !== fingerprint) {
    const live = fingerprint ? `'${fingerprint}'` : "is unavailable, so it";
    mismatches.push(`The live cluster fingerprint ${live} does not equal the expected cluster '${cluster}'.`);
  }
  return mismatches;
}

function isEnvironment(name: string, others: string[]): boolean {
  const standard = /^(production|staging|preview:pr-[1-9]\d*|local:[a-z\d]([a-z\d-]{0,61}[a-z\d])?)$/;
  return standard.test(name) || others.includes(name);
}

async function newBinding(store: Store, { binding = {}, actor }: BindOptions): Promise<StoredBinding> {
  const mismatches = liveMismatches(store, binding, fingerprintOf(await hello(store.db)));
  const place = placeOf(binding);
  if (!place || mismatches.length > 0) throw new Refusal(["The database was not bound.", ...mismatches].join("\n  "));
  const { environmentId } = place;
  return {
    ...place,
    bindingEpoch: new Binary(swapGuidOrder(new UUID().buffer), Binary.SUBTYPE_UUID_OLD),
    boundAtUtc: new Date(),
    boundBy: actorOf(actor),
    announcementDelivery:
      environmentId === "production" ? "production" : environmentId === "staging" ? "testSink" : "disabled",
  };
}

function placeOf({ environment, database, cluster }: ExpectedBinding): Place | undefined {
  if (!environment || !database || !cluster) return undefined;
  return { environmentId: environment, databaseName: database, clusterFingerprint: cluster };
}

function bindingOf(stored: StoredBinding): Binding {
  const { environmentId, databaseName, clusterFingerprint, boundAtUtc, boundBy, announcementDelivery } = stored;
  const bindingEpoch = new UUID(swapGuidOrder(stored.bindingEpoch.value())).toString();
  return { environmentId, databaseName, clusterFingerprint, bindingEpoch, boundAtUtc, boundBy, announcementDelivery };
}

/** The epoch is stored as .NET stores a GUID, with its first three groups reversed, so services there can read it. */
function swapGuidOrder(bytes: Uint8Array): Buffer {
  const swapped = Buffer.from(bytes);
  swapped.subarray(0, 4).swap32();
  swapped.subarray(4, 8).swap16();
  return swapped;
}
