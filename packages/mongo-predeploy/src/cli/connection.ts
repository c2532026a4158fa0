import type { Db } from "mongodb";
import { MongoClient } from "../dependencies.ts";
import { messageOf, Refusal } from "../errors.ts";
import type { Environment } from "./arguments.ts";

/** The database comes from the environment alone, so that no password shows in a process list or a manifest. */
export function openDatabase(env: Environment, usualDatabase: string | undefined): Db {
  const uri = env.MONGODB_URI?.trim();
  if (!uri) throw new Refusal("MONGODB_URI is not set.");
  // The driver would take a piece of such a password for the host, and print it or look it up.
  const withoutOptionValues = uri.replace(/([?&]\w+=)[^&]*/g, "$1");
  if (/\/\/.*[/?@].*@/.test(withoutOptionValues)) {
    throw new Refusal('MONGODB_URI is not valid: a "/", "?" or "@" in the password must be percent-encoded.');
  }
  try {
    const client = new MongoClient(uri, { appName: "mongo-predeploy" });
    // Without a name the driver falls back on "test", which is never what a migration means.
    const isNamed = /^[^/]*\/\/[^/]*\/[^?]/.test(uri);
    const name = env.MONGODB_DATABASE?.trim() || usualDatabase || (isNamed && client.options.dbName);
    if (name) return client.db(name);
  } catch (error) {
    throw new Refusal(`MONGODB_URI or MONGODB_DATABASE is not valid: ${messageOf(error).replaceAll(uri, "…")}`);
  }
  throw new Refusal("MONGODB_DATABASE is not set.");
}

/** Hides the credentials of any connection string in the text, such as one that was passed as an argument. */
export function redact(text: string): string {
  return text.replace(/(mongodb(?:\+srv)?:\/\/)\S*@/g, "$1***@");
}
