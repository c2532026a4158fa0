import { expect, test } from "vitest";
import { mergeDrafts } from "../../console/src/agents/editor/merge.ts";
import { parseJson, stringifyJson } from "../../src/common/exact-json.ts";

const [RETRY, LIMIT] = ["model_retry", "model_call_limit"].map((type) => ({ type, params: {} }));
const pii = (pii_type, more = {}) => ({ type: "pii", params: { pii_type, ...more } });
const middleware = (...entries) => ({ features: { middleware: entries } });
const rules = (tickets) => ({ interrupt_on: tickets ? { tickets } : {} });
const tools = (tickets) => ({ allowed_tools: { tickets } });
const harness = (id, options = {}) => ({ harness: { id, options } });
const subagents = (...ids) => ({ subagents: ids.map((agent_id) => ({ agent_id })) });
const network = (...entries) => ({ workspace: { network: entries } });
const defaults = { overridable: ["model", "skills", "backend"], "features.middleware": [RETRY, LIMIT] };
const merge = (base, mine, theirs, choices = {}) => mergeDrafts({ base, mine, theirs }, { defaults, choices });

test.each([
  ["rules", rules(), rules({ close: true }), rules({ purge: true }), rules({ close: true, purge: true })],
  ["a last rule", rules({ close: true }), rules(), rules({ close: true, purge: true }), rules({ purge: true })],
  ["limits", { limits: null }, { limits: { a: 1 } }, { limits: { b: 2 } }, { limits: { a: 1, b: 2 } }],
  ["skills", { skills: ["a"] }, { skills: [] }, { skills: ["a", "b"] }, { skills: ["b"] }],
  ["tools", tools(["a", "b", "c"]), tools(["a", "b"]), tools(["a", "c"]), tools(["a"])],
  ["subagents", subagents("a", "b"), subagents("b", "c"), subagents("a"), subagents("c")],
  [
    "hosts",
    network("a", "b"),
    network("b"),
    network("a", { host: "b", headers: {} }),
    network({ host: "b", headers: {} }),
  ],
  ["options", harness("x"), harness("x", { a: 1 }), harness("x", { b: 2 }), harness("x", { a: 1, b: 2 })],
  [
    "overrides",
    {},
    { overridable: ["model", "skills"] },
    { overridable: ["model", "backend"] },
    { overridable: ["model"] },
  ],
  [
    "default middleware",
    { features: null },
    middleware(RETRY, LIMIT, pii("ip")),
    middleware(LIMIT),
    middleware(LIMIT, pii("ip")),
  ],
  [
    "like middleware",
    middleware(pii("email"), pii("ip")),
    middleware(pii("ip")),
    middleware(pii("email"), pii("ip", { strategy: "block" })),
    middleware(pii("ip", { strategy: "block" })),
  ],
])("both edits of %s are kept, whichever came first", (_what, base, one, other, fields) => {
  expect(merge(base, one, other)).toEqual({ fields, clashes: [] });
  expect(merge(base, other, one)).toEqual({ fields, clashes: [] });
});

test.each([
  ["limits.a", { limits: { a: 9 } }, { limits: { a: 1 } }, { limits: { a: 2 } }],
  ["interrupt_on.tickets.close", rules({ close: true }), rules(), rules({ close: { allowed_decisions: ["reject"] } })],
  ["harness", harness("x"), harness("x", { a: 1 }), harness("y")],
  [
    "model",
    { model: { id: "a", provider: "p" } },
    { model: { id: "b", provider: "p" } },
    { model: { id: "a", provider: "q" } },
  ],
  // An empty list would grant every tool.
  ["allowed_tools.tickets", tools(["a", "b"]), tools(["a"]), tools(["b"])],
  ["allowed_tools.tickets", tools(true), tools(["a"]), tools(["b"])],
  [
    "features.middleware.pii ip",
    middleware(RETRY, pii("ip")),
    middleware(RETRY),
    middleware(RETRY, pii("ip", { strategy: "block" })),
  ],
])("two changes of %s are a clash, which a choice settles", (path, base, mine, theirs) => {
  expect(merge(base, mine, theirs).clashes).toMatchObject([{ path }]);
  expect(merge(base, mine, theirs, { [path]: "mine" }).fields).toEqual(mine);
  expect(merge(base, mine, theirs, { [path]: "theirs" }).fields).toEqual(theirs);
});

test("a number that is too long for a double is one value, and its last digit counts", () => {
  const [base, mine, theirs] = [1, 2, 3].map((last) =>
    parseJson(`{"output_schema": {"const": 1234567890123456789${last}}}`),
  );
  expect(stringifyJson(merge(base, mine, base).fields)).toBe(stringifyJson(mine));
  expect(merge(base, mine, theirs).clashes.map(({ path }) => path)).toEqual(["output_schema.const"]);
});
