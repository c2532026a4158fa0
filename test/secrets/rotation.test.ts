import { expect, onTestFinished, test } from "vitest";
import { data, failure } from "../console-api/support.ts";
import { describeStores, startStack } from "../support/stack.ts";
import { createAgent, ENV, editAgent, expectUnsent, KEY, payAgent, reach, setSecret } from "./support.ts";

const NEW_KEY = "second-key-0123456789-0123456789-0123456789";
const BOTH = { HARNESS_ENGINE_SECRET_KEYS: `${NEW_KEY}, ${KEY}` };
const ONLY_NEW = { HARNESS_ENGINE_SECRET: NEW_KEY };

const adminOf = (replica) => replica.as("root", { groups: ["admins"] });
const rotate = (replica, query = "") => adminOf(replica).post(`/api/admin/secrets/rotate${query}`);
const sent = async (replica, agent) => (await reach(replica, agent))[0].headers.authorization;

describeStores("The key of secrets", (storeEnv, store) => {
  async function start() {
    const stack = await startStack({ ...storeEnv(), ...ENV });
    onTestFinished(() => stack.close());
    const old = await stack.start();
    await data(setSecret(old.alice, "pay", "first-value"));
    return { stack, old, agent: await payAgent(old.alice, "pay") };
  }

  test("is rotated while every replica goes on reading and writing", async () => {
    const { stack, old, agent } = await start();
    if (store === "sqlite") await old.stop();
    const both = await stack.start(BOTH);
    await data(setSecret(both.alice, "pay", "second-value"));
    if (store === "mongodb") {
      expect(await sent(old, agent)).toBe("Bearer second-value");
      expect(await failure(rotate(both))).toMatchObject({ status: 409, code: "replicas_differ" });
      await old.stop();
    }
    const setting = Array.from({ length: 20 }, (_, at) => data(setSecret(both.alice, `more-${at}`, "value")));
    const [rotation, during] = await Promise.all([data(rotate(both)), sent(both, agent), ...setting]);
    expect([rotation.unreadable, during]).toEqual([0, "Bearer second-value"]);
    expect(await data(rotate(both))).toEqual({ ...rotation, rotated: 0 });

    await both.stop();
    expect(await sent(await stack.start(ONLY_NEW), agent)).toBe("Bearer second-value");
  });

  test.runIf(store === "sqlite")(
    "that is lost or unset stops secrets, with the cause, until they are set again",
    async () => {
      const { stack, old, agent } = await start();
      await old.stop();
      const keyless = await stack.start({ HARNESS_ENGINE_SECRET: "" });
      expect((await failure(setSecret(keyless.alice, "pay", "x"))).error).toContain("HARNESS_ENGINE_SECRET");
      await data(createAgent(adminOf(keyless), ["pypi.org"]));
      await keyless.stop();

      const lost = await stack.start(ONLY_NEW);
      await expectUnsent(lost, agent, "cannot be decrypted");
      expect(await failure(setSecret(lost.alice, "pay", "x"))).toMatchObject({ status: 503 });
      expect((await failure(rotate(lost))).error).toContain("HARNESS_ENGINE_SECRET_KEYS");
      expect(await data(rotate(lost, "?discard_unreadable=true"))).toMatchObject({ unreadable: 1 });
      await data(setSecret(lost.alice, "pay", "again"));
      await data(editAgent(lost.alice, agent, { workspace: null }));
      await data(editAgent(lost.alice, agent, { workspace: agent.workspace }));
      expect(await sent(lost, agent)).toBe("Bearer again");
    },
  );
});
