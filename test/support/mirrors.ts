// A machine may get its packages from a mirror. This points an agent's `setup` at it, as a company's admin would.
import { spawnSync } from "node:child_process";
import { quote } from "shlex";
import { parseDocument } from "yaml";

const answerOf = (command: string, ...args: string[]): string | undefined =>
  spawnSync(command, args, { encoding: "utf8" }).stdout?.trim() || undefined;

/** By the public host, which an agent's file lists. */
const INDEXES = {
  "pypi.org": {
    variable: "PIP_INDEX_URL",
    find: () => process.env.PIP_INDEX_URL ?? answerOf("python3", "-m", "pip", "config", "get", "global.index-url"),
  },
  "registry.npmjs.org": { variable: "npm_config_registry", find: () => answerOf("npm", "config", "get", "registry") },
};

/** Gives an agent's file unchanged where this machine uses the public indexes. */
export function withMirrors(file: string): string {
  const document = parseDocument(file);
  const { program, workspace } = document.toJS() ?? {};
  const mirrors = Object.entries(INDEXES).flatMap(([host, { variable, find }]) => {
    const address = program?.setup && workspace?.network?.includes(host) && find();
    return address && new URL(address).host !== host ? [{ variable, address }] : [];
  });
  if (mirrors.length === 0) return file;
  const exports = mirrors.map(({ variable, address }) => `export ${variable}=${quote(address)}; `);
  document.setIn(["program", "setup"], exports.join("") + program.setup);
  for (const { address } of mirrors) document.addIn(["workspace", "network"], new URL(address).host);
  return document.toString();
}
