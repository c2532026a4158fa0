// Puts program.mjs in a world: two sites that count its writes beside the MCP server, and an agent that runs it.
import { readFileSync } from "node:fs";
import { join } from "shlex";
import { CREDENTIAL, saveAgent, startSites, TOKEN } from "../../programs/sites.ts";
import { SANDBOXED } from "../../programs/support.ts";
import { IN_PROCESS_HARNESSES } from "../harnesses.ts";
import type { Replica } from "../stack.ts";
import type { Agent, World } from "./world.ts";

const SOURCE = readFileSync(new URL("program.mjs", import.meta.url), "utf8");

const PROFILES = {
  engine: { harnesses: IN_PROCESS_HARNESSES, in_process: true },
  // No two conversations share a worker, and a workload has thousands.
  default: { spare_workers: 0, idle_seconds: 10 },
};

/** `env` is for the world's stack. */
export async function startProgramSites() {
  const sites = await startSites();
  const { plain, shop } = sites;
  return {
    env: { ...SANDBOXED, ...sites.env, HARNESS_ENGINE_SANDBOX_PROFILES_JSON: JSON.stringify(PROFILES) },
    close: sites.close,

    /** `pay` meets another gate on each wire: the broker's, the credential's, or that on the program's own `refund`. */
    async addAgent(world: World, replica: Pick<Replica, "as">): Promise<Agent> {
      for (const tool of ["note", "pay"]) {
        sites.routes.set(`/${tool}`, async (response, { headers }, body) => {
          sites.seen.length = 0;
          const wire = headers.authorization === `Bearer ${TOKEN}` ? "https" : "http";
          response.end(await world.receive(tool, wire, JSON.parse(body)));
        });
      }
      const { agent_id } = await saveAgent(replica, {
        program: { command: join(["node", "--input-type=module", "--eval", SOURCE, plain.url, shop.url]) },
        allowed_tools: { bank: true },
        interrupt_on: { bank: { pay: true }, program: { refund: true } },
        workspace: { network: [plain.host, { host: shop.host, headers: CREDENTIAL, unattended: ["POST /note"] }] },
      });
      return { id: agent_id };
    },
  };
}
