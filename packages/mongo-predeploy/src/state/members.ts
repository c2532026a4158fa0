import { MongoClient, type MongoClientOptions } from "mongodb";
import type { Hello } from "./cluster.ts";

const timeouts = { connectTimeoutMS: 2000, socketTimeoutMS: 2000, serverSelectionTimeoutMS: 2000 };

/** What is needed to reach a member the way that the main client does. */
const transportOptions = [
  ...["tls", "ca", "cert", "key", "pfx", "passphrase", "crl", "secureContext", "servername", "checkServerIdentity"],
  ...["rejectUnauthorized", "tlsCAFile", "tlsCertificateKeyFile", "tlsCRLFile", "family", "lookup"],
  ...["proxyHost", "proxyPort", "proxyUsername", "proxyPassword"],
];

/** A client for each member of a replica set, by its address. There are none where the main client reaches them all. */
export function connectToMembers(
  client: MongoClient,
  { hosts = [], passives = [] }: Hello,
  more: MongoClientOptions = {},
): Map<string, MongoClient> {
  // Through a direct connection, such as a forwarded port, the members' own names lead nowhere.
  const addresses = client.options.directConnection ? [] : [...hosts, ...passives];
  if (addresses.length < 2) return new Map();
  const transport = Object.entries(client.options).filter(([name]) => transportOptions.includes(name));
  const options = { ...Object.fromEntries(transport), ...timeouts, ...more, directConnection: true };
  return new Map(addresses.map((host) => [host, new MongoClient(`mongodb://${host}`, options)]));
}

/** The options with which another client logs in as this one does. */
export function loginOf({ options: { credentials } }: MongoClient): MongoClientOptions {
  if (!credentials) return {};
  const { username, password, source, mechanism, mechanismProperties } = credentials;
  return {
    ...(username && { auth: { username, password } }),
    authSource: source,
    authMechanism: mechanism,
    authMechanismProperties: mechanismProperties,
  };
}
