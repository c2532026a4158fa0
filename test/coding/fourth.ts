// The settings that add fourth-agent.mjs to an engine, an engine that has them, and the replies that make it work.
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { withSites } from "../programs/sites.ts";
import { calling, startCodingStack } from "./support.ts";

const AGENT = join(import.meta.dirname, "fourth-agent.mjs");
const PROFILES = {
  fourth: {
    command: `exec node ${AGENT}`,
    env: { MODEL: `\${HARNESS_ENGINE_MODEL}`, MODEL_URL: `\${OPENAI_BASE_URL}/chat/completions` },
    tools: ["shell", "edit", "plan"],
  },
  missing: { command: "no-such-agent" },
};

export const FOURTH = { id: "acp", profile_id: "fourth" };
export const WITH_FOURTH = {
  HARNESS_ENGINE_CODING_PREFIX: "/nowhere",
  HARNESS_ENGINE_ACP_PROFILES_JSON: JSON.stringify(PROFILES),
  HARNESS_ENGINE_SANDBOX_PROFILES_JSON: JSON.stringify({ default: { spare_workers: 0, read_only_paths: [AGENT] } }),
};

/** An engine with the fourth agent and sites to reach, for as long as the suite runs. */
export function useFourth() {
  const world = {
    stack: undefined,
    sites: undefined,
    replica: undefined,
    async restart(env = {}) {
      await world.replica.stop();
      world.replica = await world.stack.start(env);
    },
  };
  beforeAll(async () => {
    world.stack = await withSites(startCodingStack, WITH_FOURTH);
    world.sites = world.stack.sites;
    world.replica = await world.stack.start();
  });
  afterAll(() => world.stack.close());
  beforeEach(() => world.stack.reset());
  return world;
}

export const shell = (command) => calling({ name: "shell", args: { command } });
export const edit = (path, text) => calling({ name: "edit", args: { path, text } });
/** `steps` has each step's status by its text. */
export const plan = (steps) =>
  calling({ name: "plan", args: { todos: Object.entries(steps).map(([content, status]) => ({ content, status })) } });
