import { z } from "zod";
import { defineHarness, type Harness, onFirstUse, samplingOptions } from "../contract.ts";

const options = z.object(samplingOptions);
export type DeepAgentsOptions = z.output<typeof options>;

/**
 * LangGraph keeps its config in async context, which slows every promise in the process. The driver passes the config
 * by hand, so it claims that slot first with LangChain's own inert stand-in. A module loaded earlier keeps the real one.
 */
async function forgoAsyncContext(): Promise<void> {
  const { AsyncLocalStorageProviderSingleton, MockAsyncLocalStorage } = await import("@langchain/core/singletons");
  AsyncLocalStorageProviderSingleton.initializeGlobalInstance(new MockAsyncLocalStorage());
}

export function deepAgentsHarness(): Harness {
  return defineHarness({
    id: "deepagents",
    displayName: "Deep Agents",
    description: "LangChain's Deep Agents on LangGraph. The default.",
    version: "1.0.0",
    packages: ["deepagents"],
    options,
    ...onFirstUse(async () => {
      await forgoAsyncContext();
      return (await import("./driver.ts")).createDriver();
    }),
  });
}
