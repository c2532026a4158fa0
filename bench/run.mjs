// Runs the benchmarks of this folder, one after another. Usage: npm run bench [-- NAME [ARGUMENTS]]
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";

const names = readdirSync(import.meta.dirname).flatMap((file) => /^(?!run\.)(.+)\.mjs$/.exec(file)?.[1] ?? []);
const [only, ...args] = process.argv.slice(2);
if (only && !names.includes(only)) {
  console.error(`There is no benchmark '${only}'. There are: ${names.join(", ")}.`);
  process.exit(2);
}

for (const name of only ? [only] : names) {
  console.log(`\n== ${name}`);
  const { status } = spawnSync(process.execPath, [join(import.meta.dirname, `${name}.mjs`), ...args], {
    stdio: "inherit",
  });
  if (status !== 0) process.exitCode = 1;
}
