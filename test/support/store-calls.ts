// Lets a test watch, delay or fail the calls that an engine in this process makes to its real store.
import { vi } from "vitest";
import { MongoStore } from "../../src/store/mongodb/mongo-store.ts";
import { SqliteStore } from "../../src/store/sqlite/sqlite-store.ts";

export interface StoreCall {
  collection: string;
  method: string;
  // biome-ignore lint/suspicious/noExplicitAny: the arguments of any method
  args: any[];
}

export interface StoreCalls {
  around: (call: StoreCall, proceed: () => Promise<unknown>) => Promise<unknown>;
  reset(): void;
}

/** Covers the collections that are opened from now on, so call it before the engine starts. */
export function interceptStoreCalls(): StoreCalls {
  const passThrough: StoreCalls["around"] = (_, proceed) => proceed();
  const calls: StoreCalls = { around: passThrough, reset: () => Object.assign(calls, { around: passThrough }) };
  for (const { prototype } of [SqliteStore, MongoStore]) {
    const open = vi.isMockFunction(prototype.collection) ? undefined : prototype.collection;
    if (!open) throw new Error("Store calls are already intercepted");
    vi.spyOn(prototype, "collection").mockImplementation(function (this: never, collection: string) {
      const methods = Object.entries(open.call(this, collection)).map(([method, real]) => [
        method,
        (...args) => calls.around({ collection, method, args }, () => real(...args)),
      ]);
      return Object.fromEntries(methods);
    });
  }
  return calls;
}
