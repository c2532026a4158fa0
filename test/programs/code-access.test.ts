// Whose a program's code is, and when it goes.
import { afterAll, beforeAll, expect, test } from "vitest";
import { MAX_CODE_FILES } from "../../src/domain/program-code.ts";
import { agentOwner } from "../../src/sandboxes/snapshots/store.ts";
import { describeStores, startStack } from "../support/stack.ts";
import { addProgram, filesOf, upload } from "./code-support.ts";
import { SANDBOXED } from "./support.ts";

const RUN = { command: "sh agent.sh" };
const PRIVATE = { visibility: "private" };
const inHours = (hours) => new Date(Date.now() + hours * 3_600_000);

describeStores("a program's code", (storeEnv) => {
  let stack, engine, alice, bob, admin, as;
  const stored = (kind) => stack.store.collection(`harness_${kind}`).count({});
  const nothingIsLeft = async () =>
    expect(await Promise.all(["workspace_snapshots", "workspace_packs", "program_setups"].map(stored))).toEqual([
      0, 0, 0,
    ]);
  const save = (client, id, code) =>
    client.post(`/api/dynamic-agents?id=${id}`, {
      name: id,
      model: { provider: "openai", id: "m" },
      program: { ...RUN, code },
    });
  const download = (client, id, query = "") => client.get(`/api/dynamic-agents/agents/${id}/code${query}`);
  const remove = (client, id) => client.request("DELETE", `/api/dynamic-agents?id=${id}`);

  beforeAll(async () => {
    stack = await startStack({ ...SANDBOXED, HARNESS_ENGINE_ADMIN_GROUPS: "admins", ...storeEnv() });
    ({ engine, alice, as } = await stack.start());
    [bob, admin] = [as("bob"), as("admin", { groups: ["admins"] })];
  });
  afterAll(() => stack.close());

  test("is its agent's alone, can be cloned by an editor, and goes with the agent", async () => {
    const folder = { "agent.sh": "echo Hers" };
    const { id, code } = await addProgram(admin, folder, RUN);
    await engine.retention.sweep(inHours(2));
    expect((await download(admin, id)).body.data).toEqual({
      code,
      files: [{ ...filesOf(folder)[0], executable: false }],
    });
    expect((await download(bob, id)).status).toBe(403);
    expect((await save(bob, "his", code)).body).toMatchObject({ code: "program_code_unknown" });
    expect((await save(admin, "clone", code)).status).toBe(201);

    await remove(admin, id);
    expect((await download(admin, "clone")).status).toBe(200);
    await save(bob, id, undefined);
    expect((await download(bob, id, `?code=${code}`)).status).toBe(404);
    await remove(admin, "clone");
    await nothingIsLeft();
  });

  test("an upload is its sender's, and is swept if no agent takes it", async () => {
    const code = await upload(alice, { "agent.sh": "echo Abandoned" });
    expect((await save(bob, "taken", code)).status).toBe(400);
    await engine.retention.sweep(inHours(2));
    expect((await save(alice, "late", code)).status).toBe(400);
    await nothingIsLeft();
  });

  test("goes when its owner is erased, with the results of setups that were theirs alone", async () => {
    const carol = as("carol");
    await addProgram(carol, { "agent.sh": "echo Hers" }, RUN, PRIVATE);
    await engine.setupResults.keep(
      { agent: "other", incarnation: 1 },
      "key",
      { snapshot: "a", place: "a" },
      "user-carol",
    );
    expect((await admin.request("DELETE", "/api/admin/users?id=user-carol&erase=true")).status).toBe(200);
    await nothingIsLeft();
  });

  test("an agent keeps the results of its latest setups, and of one that is used again", async () => {
    const owner = agentOwner({ _id: "busy" });
    const keys = ["a", "b", "c", "d", "e", "f"];
    for (const key of keys) {
      const before = Date.now();
      await stack.until(() => Date.now() > before);
      await engine.setupResults.keep(owner, key, { snapshot: key, place: key });
    }
    const find = async (key) => (await engine.setupResults.find(owner, key, "anyone"))?.snapshot;
    await find("a");
    await engine.retention.sweep(inHours(1));
    expect(await Promise.all(keys.map(find))).toEqual(["a", undefined, "c", "d", "e", "f"]);
  });

  test.each([
    [400, "a path that leaves the folder", filesOf({ "../a": "" })],
    [400, "a link that leaves it", filesOf({ a: { link: "../b" } })],
    [400, "a file below a link", filesOf({ a: { link: "." }, "a/b": "" })],
    [400, "a path that is given twice", [...filesOf({ a: "" }), ...filesOf({ a: "" })]],
    [400, "text that is not base64", [{ path: "a", base64: "print(1)" }]],
    [413, "too many files", Array.from({ length: MAX_CODE_FILES + 1 }, (_, at) => ({ path: `${at}`, base64: "" }))],
  ])("%i for %s", async (status, _name, files) => {
    expect((await alice.post("/api/dynamic-agents/code", { files })).status).toBe(status);
  });
});
