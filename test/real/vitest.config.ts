// `npm run test:real`: installs the real servers, and runs each suite whose servers can be had.
import base from "../../vitest.config.ts";
import { findLiteLlm, findLlamaServer, findModel, findOpenFga, findPostgres, findSeaweedFs } from "./parts.mjs";

const PARTS = {
  "llama.cpp": { find: findLlamaServer, needs: "micromamba, or llama-server on PATH" },
  SmolLM2: { find: findModel, needs: "micromamba, PyPI and huggingface.co" },
  LiteLLM: { find: findLiteLlm, needs: "micromamba and PyPI" },
  OpenFGA: { find: findOpenFga, needs: "Go or micromamba, and the Go module proxy" },
  PostgreSQL: { find: findPostgres, needs: "Debian's package postgresql, or postgres on PATH" },
  SeaweedFS: { find: findSeaweedFs, needs: "micromamba, or weed on PATH" },
};

const SUITES: Record<string, (keyof typeof PARTS)[]> = {
  "test/access/*.test.ts": ["OpenFGA", "PostgreSQL"],
  "test/console-api/authorizers.test.ts": ["OpenFGA", "PostgreSQL"],
  "test/models/attachments.test.ts": ["SeaweedFS"],
  "test/real/llama-cpp.real.ts": ["llama.cpp", "SmolLM2"],
  "test/real/litellm.real.ts": ["llama.cpp", "SmolLM2", "LiteLLM"],
  "test/real/program.real.ts": ["llama.cpp", "SmolLM2"],
  "test/real/evaluation.real.ts": ["llama.cpp", "SmolLM2"],
  "test/real/first-run.real.ts": ["llama.cpp", "SmolLM2"],
};

process.stderr.write("Finding the real servers. The first time, installing them takes some minutes.\n");
const missing = Object.entries(PARTS).filter(([, { find }]) => !find());

const include = Object.keys(SUITES).filter((suite) => {
  const [name, part] = missing.find(([name]) => SUITES[suite].includes(name)) ?? [];
  if (!part) return true;
  const cause = `${name} could not be installed. It needs ${part.needs}.`;
  if (process.env.CI === "true") throw new Error(cause);
  process.stderr.write(`Skipped ${suite}: ${cause}\n`);
  return false;
});

// A first `npm start` installs and builds. These limits only catch a hang.
const limits = { testTimeout: 900_000, expect: { poll: { timeout: 300_000, interval: 25 } } };

// One file at a time: OpenFGA gives a request three seconds, and the model would take its CPU.
export default {
  test: { ...base.test, ...limits, include, env: { TEST_REAL_SERVERS: "true" }, maxWorkers: 1 },
};
