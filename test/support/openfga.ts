// A stand-in for an OpenFGA server. It evaluates the model that it is given, and keeps the server's default limits.
import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { validator } from "@openfga/syntax-transformer";
import { type OpenFgaOptions, startRealOpenFga } from "../real/servers.ts";
import { freePort } from "./free-port.mjs";
import { listenOnLoopback } from "./loopback.ts";
import { USE_REAL_SERVERS } from "./requirements.ts";

const MAX_MESSAGE_BYTES = 616_448;
let storesMade = 0;

function demand(condition: unknown, message: string, code = "validation_error", status = 400): asserts condition {
  if (!condition) throw Object.assign(new Error(message), { code, status });
}

/** About what a value takes as a protocol buffer, which has no names. */
const sizeOf = (value): number =>
  2 + (value instanceof Object ? Object.values(value).reduce((sum, part) => sum + sizeOf(part), 0) : `${value}`.length);

const keyOf = ({ user, relation, object }) => `${user} ${relation} ${object}`;
const typeOf = (name: string) => name.split(":")[0];

function modelOf(store, id?: string) {
  const model = id ? store.models.get(id) : [...store.models.values()].at(-1);
  demand(model, "No such model", `${id ? "" : "latest_"}authorization_model_not_found`);
  return model;
}

function definitionOf(model, object: string, relation: string) {
  demand(/^[^\s:#]+:[^\s:#]+$/.test(object) && object.length <= 256 && !object.endsWith(":*"), `Bad object ${object}`);
  const type = model.type_definitions.find((definition) => definition.type === typeOf(object));
  demand(type?.relations?.[relation], `No relation ${relation} on ${object}`);
  return { rewrite: type.relations[relation], direct: type.metadata.relations[relation].directly_related_user_types };
}

function validateTuple(model, { user, relation, object }) {
  const [, type, id, userset] = /^([^\s:#]+):([^\s:#]+)(?:#(\w+))?$/.exec(user) ?? [];
  const fits = (allowed) =>
    allowed.type === type && allowed.relation === userset && !!allowed.wildcard === (id === "*");
  demand(
    user.length <= 512 && definitionOf(model, object, relation).direct.some(fits),
    `${user} cannot be ${relation}`,
  );
}

function isRelated(model, tuplesOn, user: string, relation: string, object: string): boolean {
  const evaluate = (rewrite): boolean => {
    if (rewrite.union) return rewrite.union.child.some(evaluate);
    if (rewrite.computedUserset) return isRelated(model, tuplesOn, user, rewrite.computedUserset.relation, object);
    demand(rewrite.this, `The stand-in cannot evaluate ${JSON.stringify(rewrite)}`);
    return tuplesOn(object).some((tuple) => {
      if (tuple.relation !== relation) return false;
      const [related, userset] = tuple.user.split("#");
      if (userset) return isRelated(model, tuplesOn, user, userset, related);
      return related === user || related === `${typeOf(user)}:*`;
    });
  };
  return evaluate(definitionOf(model, object, relation).rewrite);
}

const ROUTES = {
  "authorization-models"(store, model, newId) {
    validator.validateJSON(model);
    const id = newId();
    store.models.set(id, model);
    return { authorization_model_id: id };
  },

  async write(store, { writes, deletes, authorization_model_id }) {
    const model = modelOf(store, authorization_model_id);
    const [added, removed] = [writes?.tuple_keys ?? [], deletes?.tuple_keys ?? []];
    const keys = [...added, ...removed].map(keyOf);
    demand(keys.length >= 1 && keys.length <= 100, "A write takes 1 to 100 tuples");
    demand(new Set(keys).size === keys.length, "A tuple is repeated");
    const exists = (tuple) => store.objects.get(tuple.object)?.has(keyOf(tuple));
    for (const tuple of added) {
      validateTuple(model, tuple);
      demand(writes.on_duplicate === "ignore" || !exists(tuple), "The tuple exists");
    }
    demand(deletes?.on_missing === "ignore" || removed.every(exists), "The tuple does not exist");

    // On a database a write is a transaction, and fails if another adds one of its tuples meanwhile, even with "ignore".
    const fresh = added.filter((tuple) => !exists(tuple));
    await sleep(1);
    demand(!fresh.some(exists), "The write conflicts with another", "Aborted", 409);
    for (const tuple of removed) store.objects.get(tuple.object)?.delete(keyOf(tuple));
    for (const tuple of added) {
      store.objects.set(tuple.object, (store.objects.get(tuple.object) ?? new Map()).set(keyOf(tuple), tuple));
    }
    return {};
  },

  read(store, { tuple_key: filter, page_size = 50, continuation_token }) {
    demand(page_size <= 100, "A page holds at most 100 tuples");
    const byType = filter?.object.endsWith(":");
    demand(!byType || filter.user, "A read by type needs a user");
    const found = [...store.objects]
      .filter(([object]) => !filter || (byType ? object.startsWith(filter.object) : object === filter.object))
      .flatMap(([, tuples]) => [...tuples.values()])
      .filter((tuple) => !filter?.user || tuple.user === filter.user);
    const end = Number(continuation_token || 0) + page_size;
    const tuples = found.slice(end - page_size, end).map((key) => ({ key: { ...key, condition: null } }));
    return { tuples, continuation_token: end < found.length ? String(end) : "" };
  },

  "batch-check"(store, { checks, authorization_model_id }) {
    demand(checks.length >= 1 && checks.length <= 50, "A batch takes 1 to 50 checks");
    const model = modelOf(store, authorization_model_id);
    const result = {};
    for (const { tuple_key: asked, contextual_tuples, correlation_id: id } of checks) {
      const context = contextual_tuples?.tuple_keys ?? [];
      demand(/^[\w-]{1,36}$/.test(id) && !result[id], "Bad correlation id");
      demand(context.length <= 100, "At most 100 contextual tuples");
      const tuplesOn = (object) => [
        ...(store.objects.get(object)?.values() ?? []),
        ...context.filter((tuple) => tuple.object === object),
      ];
      try {
        for (const tuple of context) validateTuple(model, tuple);
        result[id] = { allowed: isRelated(model, tuplesOn, asked.user, asked.relation, asked.object) };
      } catch (error) {
        result[id] = { error: { input_error: "validation_error", message: error.message } };
      }
    }
    return { result };
  },
};

async function startStandIn({ port, key }: OpenFgaOptions) {
  const stores = new Map();
  const newId = () => `01${randomBytes(12).toString("hex").toUpperCase()}`;
  const newStore = () => ({ models: new Map(), objects: new Map() });

  async function answer(request) {
    demand(!key || request.headers.authorization === `Bearer ${key}`, "Unauthenticated", "unauthenticated", 401);
    const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
    const [, , storeId, route] = pathname.split("/");
    if (request.method === "DELETE") return { deleted: stores.delete(storeId) };
    const body = request.method === "GET" ? Object.fromEntries(searchParams) : await json(request);
    demand(sizeOf(body) <= MAX_MESSAGE_BYTES, "The message is too large", "resource_exhausted", 500);
    // The server does not look a store up: one that it has never heard of is empty.
    if (storeId) return ROUTES[route](stores.get(storeId) ?? newStore(), body, newId);

    const { name } = body;
    demand(/^[\w\s./^&@-]{3,64}$/.test(name), "Bad store name");
    if (request.method === "GET") {
      const named = [...stores].filter(([, store]) => store.name === name);
      return { stores: named.map(([id]) => ({ id, name })), continuation_token: "" };
    }
    // Ids sort by age.
    const id = `01${String(++storesMade).padStart(24, "0")}`;
    stores.set(id, { name, ...newStore() });
    return { id, name };
  }

  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request).then(
      (body) => [200, body],
      ({ status = 500, code, message }) => [status, { code, message }],
    );
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  // Tests stop it, and then expect nothing to answer on its port, or start another there.
  return listenOnLoopback(server, port ?? (await freePort()));
}

export const startOpenFga = (options: OpenFgaOptions = {}) =>
  USE_REAL_SERVERS ? startRealOpenFga(options) : startStandIn(options);
