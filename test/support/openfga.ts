// A stand-in for an OpenFGA server. It evaluates the model that it is given, and keeps the server's default limits.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { validator } from "@openfga/syntax-transformer";

class Refusal extends Error {}

function demand(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Refusal(message);
}

const keyOf = ({ user, relation, object }) => `${user} ${relation} ${object}`;
const typeOf = (name: string) => name.split(":")[0];
const modelOf = (store, id?: string) => (id ? store.models.get(id) : [...store.models.values()].at(-1));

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

  write(store, { writes, deletes, authorization_model_id }) {
    const [added, removed] = [writes?.tuple_keys ?? [], deletes?.tuple_keys ?? []];
    const keys = [...added, ...removed].map(keyOf);
    demand(keys.length >= 1 && keys.length <= 100, "A write takes 1 to 100 tuples");
    demand(new Set(keys).size === keys.length, "A tuple is repeated");
    const exists = (tuple) => store.objects.get(tuple.object)?.has(keyOf(tuple));
    for (const tuple of added) {
      validateTuple(modelOf(store, authorization_model_id), tuple);
      demand(writes.on_duplicate === "ignore" || !exists(tuple), "The tuple exists");
    }
    demand(deletes?.on_missing === "ignore" || removed.every(exists), "The tuple does not exist");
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
    const tuples = found.slice(end - page_size, end).map((key) => ({ key }));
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

export async function startOpenFga() {
  const stores = new Map();
  let serial = 0;
  const newId = () => `01${String(++serial).padStart(24, "0")}`;

  async function answer(request) {
    const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
    const [, , storeId, route] = pathname.split("/");
    if (request.method === "GET") {
      const named = [...stores.values()].filter(({ name }) => name === searchParams.get("name"));
      return { stores: named.map(({ id, name }) => ({ id, name })), continuation_token: "" };
    }
    if (request.method === "DELETE") return { deleted: stores.delete(storeId) };
    const body = await json(request);
    if (storeId) return ROUTES[route](stores.get(storeId), body, newId);
    const store = { id: newId(), name: body.name, models: new Map(), objects: new Map() };
    stores.set(store.id, store);
    return { id: store.id, name: store.name };
  }

  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request).then(
      (body) => [200, body],
      (error) => [error instanceof Refusal ? 400 : 500, { code: "validation_error", message: error.message }],
    );
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close(): Promise<void> {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
