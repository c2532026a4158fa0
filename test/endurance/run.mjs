// Usage: node test/endurance/run.mjs PROGRAM [OPTIONS]. The programs are too long for `npm test`, but share its parts.
import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";

const NUMBERS = ["seed", "runs", "faults", "turns", "programs"];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    ...Object.fromEntries(NUMBERS.map((name) => [name, { type: "string" }])),
    short: { type: "boolean" },
    "spare-replicas": { type: "boolean" },
    "with-leak": { type: "boolean" },
    "without-fencing": { type: "boolean" },
  },
});
const options = { ...values };
for (const name of NUMBERS.filter((name) => name in values)) {
  if (!/^\d+$/.test(values[name])) throw new Error(`--${name} takes a whole number`);
  options[name] = Number(values[name]);
}

const command = ["vitest", "run", "--config", "test/endurance/vitest.config.ts", `${positionals[0]}.long.ts`];
const env = { ...process.env, ENDURANCE_OPTIONS: JSON.stringify(options) };
process.exitCode = spawnSync("npx", command, { stdio: "inherit", env }).status ?? 1;
