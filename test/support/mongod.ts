// Real MongoDB servers for tests: `describeMongo` around the suite, `startMongo` in its `beforeAll`.
import { findMongod } from "./mongod-servers.mjs";
import { describeWith } from "./requirements.ts";

export { startMongo } from "./mongod-servers.mjs";

export const describeMongo = describeWith(
  findMongod(),
  "no mongod: set MONGOD, put it on PATH, or install micromamba so that it can be fetched",
);
