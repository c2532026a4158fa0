import { isIP } from "node:net";
import type { Db } from "mongodb";
import { Refusal } from "../errors.ts";

/** The parts of the server's answer to `hello` that matter here. */
export interface Hello {
  setName?: string;
  hosts?: string[];
  passives?: string[];
  me?: string;
  localTime: Date;
  msg?: string;
  isreplicaset?: boolean;
  lastWrite?: { lastWriteDate: Date };
}

export function hello(db: Db): Promise<Hello> {
  return db.command({ hello: 1 }) as Promise<Hello>;
}

export function isSharded({ msg }: Hello): boolean {
  return msg === "isdbgrid";
}

/** A standalone server has neither transactions nor a commit quorum. */
export function isStandalone(answer: Hello): boolean {
  return !answer.setName && !isSharded(answer);
}

/** Names a cluster by its set name and what its members' host names share, such as `rs0@abcde.mongodb.net`. */
export function fingerprintOf(answer: Hello): string {
  if (isSharded(answer)) throw new Refusal("A mongos has no cluster fingerprint.");
  if (!answer.setName) {
    if (answer.isreplicaset) throw new Refusal("This replica set member has no configuration yet.");
    return "standalone";
  }
  const hosts = [...new Set(answer.hosts?.map(hostNameOf))].sort();
  if (hosts.length === 0) throw new Refusal(`The replica set ${answer.setName} reports no hosts.`);

  const [first = [], ...others] = hosts.map((host) => (isIP(host) ? [host] : host.split(".").reverse()));
  const differsAt = first.findIndex((label, index) => others.some((labels) => labels[index] !== label));
  const shared = differsAt === -1 ? first : first.slice(0, differsAt);
  return `${answer.setName}@${shared.length >= 2 ? shared.reverse().join(".") : hosts.join(",")}`;
}

function hostNameOf(address: string): string {
  return address
    .toLowerCase()
    .replace(/:\d+$/, "")
    .replace(/^\[|\]$|\.$/g, "");
}
