// `npm run test:coding`: the real Claude Code, Codex and OpenCode, in sandboxes and on a scripted model.
import base from "../../vitest.config.ts";
import { findCodingHarnesses } from "./install.mjs";

process.stderr.write("Finding the coding harnesses. The first time, installing them takes some minutes.\n");
const prefix = findCodingHarnesses();
if (!prefix) throw new Error("The coding harnesses could not be installed. That needs micromamba and npm's registry.");

// These limits only catch a hang.
const limits = { testTimeout: 400_000, expect: { poll: { timeout: 200_000, interval: 25 } } };

export default {
  test: {
    ...base.test,
    ...limits,
    include: ["test/coding/*.coding.ts"],
    env: { CODING_PREFIX: prefix },
    maxWorkers: 2,
  },
};
