import { EngineError } from "../common/errors.ts";
import type { Harness } from "./contract.ts";

const LOADERS: Record<string, () => Promise<Harness>> = {
  deepagents: async () => (await import("./deepagents/adapter.ts")).createDeepAgentsHarness(),
};

/** The harnesses that this engine can run. Each SDK is loaded on first use. */
export class Harnesses {
  readonly #loaded = new Map<string, Promise<Harness>>();

  async require(id: string): Promise<Harness> {
    const load = Object.hasOwn(LOADERS, id) ? LOADERS[id] : undefined;
    if (!load) throw new EngineError(503, `Unknown harness '${id}'`, { code: "harness_unknown" });
    const harness = this.#loaded.get(id) ?? load();
    this.#loaded.set(id, harness);
    return harness;
  }
}
