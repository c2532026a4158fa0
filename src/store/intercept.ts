import type { Collection, Store, StoredDocument } from "./store.ts";

export type Method = keyof Collection<StoredDocument>;
export type Interceptor = <Result>(method: Method, proceed: () => Promise<Result>) => Promise<Result>;

/** The same store, with every call of a collection going through `around`. */
export function intercepted(store: Store, around: Interceptor): Store {
  return {
    exclusive: store.exclusive,
    purge: () => store.purge(),
    ping: () => store.ping(),
    schemaFault: () => store.schemaFault(),
    schemaStatus: () => store.schemaStatus(),
    close: () => store.close(),
    collection<Document extends StoredDocument>(name: string): Collection<Document> {
      const inner = store.collection<Document>(name);
      return {
        get: (id) => around("get", () => inner.get(id)),
        find: (query) => around("find", () => inner.find(query)),
        sizes: (query) => around("sizes", () => inner.sizes(query)),
        count: (where, along) => around("count", () => inner.count(where, along)),
        insert: (document) => around("insert", () => inner.insert(document)),
        put: (document) => around("put", () => inner.put(document)),
        update: (where, changes) => around("update", () => inner.update(where, changes)),
        delete: (where) => around("delete", () => inner.delete(where)),
      };
    },
  };
}
