// Runs examples/rename on a replica set and on a standalone server. It takes too long for `npm test`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { startMongo } from "../../../test/support/mongod-servers.mjs";

const rollout = fileURLToPath(new URL("../examples/rename/rollout.mjs", import.meta.url));

for (const topology of ["replica-set", "standalone"]) {
  console.log(`On a ${topology}:`);
  const mongo = await startMongo(topology);
  const env = { MONGODB_URI: mongo.uri, MONGODB_DATABASE: "rename_example" };
  const [code] = await once(spawn(process.execPath, [rollout], { env, stdio: "inherit" }), "exit");
  await mongo.stop();
  if (code !== 0) process.exit(1);
}
