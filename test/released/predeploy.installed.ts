// What the released mongo-predeploy wrote, as files, a lock file and a database, goes on working under this one.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { counting, describeMongo, index, numbered, useMongo } from "../../packages/mongo-predeploy/test/project.ts";
import { buildRelease } from "./build-release.ts";

const release = buildRelease("e101c30");

const files = {
  "0001_a": index("a", { a: 1 }, { partialFilterExpression: { b: 1, a: { $gt: 0 } }, collation: { locale: "da" } }),
  "0002_expiry": index("expiry", { at: 1 }, { expireAfterSeconds: 60 }),
  "0003_forget": { kind: "compensate", collection: "items", filter: { secret: 1 }, update: { $unset: { secret: "" } } },
  "0004_drop": { ...index("expiry", { at: 1 }, { expireAfterSeconds: 60 }), kind: "dropIndex" },
  "0005_unset": { kind: "unsetFields", collection: "others", fields: ["a.$[].b"] },
  "0006_count": { ...counting, collection: "others" },
  "0007_script": { kind: "script", module: "script.mjs" },
  "script.mjs": "export const up = () => {}; export const down = () => {};",
};

for (const topology of ["replica-set", "standalone"]) {
  describeMongo(`the released mongo-predeploy's work on a ${topology}`, () => {
    const server = useMongo(topology);

    test("is verified, swept, restored, undone and added to", async () => {
      const { dir, env, db, items, json, bytes, consent, write } = server.project(files);
      const bin = join(release, "packages/mongo-predeploy/dist/bin.js");
      const released = (...args) =>
        JSON.parse(
          execFileSync(process.execPath, [bin, ...args, "--dir", dir, "--json"], { env, stdio: "pipe" }).toString(),
        );
      const lockFile = () => readFileSync(join(dir, "migrations.lock.json"), "utf8");
      await items.insertMany(numbered(5, () => ({ secret: 1 })));
      await db.collection("others").insertMany(numbered(5));
      const original = await bytes();
      released("lock");
      const locked = lockFile();
      const { confirm } = released("plan");
      released("up", "--confirm", confirm, "--skip-writer-check");

      await json("verify");
      await json("lock");
      expect(lockFile()).toBe(locked);
      expect(await json("status")).toMatchObject({ version: 7, warnings: [] });
      expect((await json("up")).steps).toEqual([]);
      await json("check");
      expect((await json("sweep")).steps).toMatchObject([{ id: "0006_count" }]);
      await json("restore 3 --skip-writer-check");
      expect(await bytes()).toEqual(original);
      expect((await json(`down --target 3 ${await consent(3)}`)).version).toBe(3);
      expect(released("up").version).toBe(7);

      write({ "0008_hide": { kind: "modifyIndex", collection: "items", name: "a", options: { hidden: true } } });
      await json("lock");
      expect((await json("up")).version).toBe(8);
    });

    test("includes its own folders of migrations", async () => {
      const { json } = server.project();
      for (const dir of ["migrations", "packages/mongo-predeploy/examples/catch-up/migrations"]) {
        await json(`verify --dir ${join(release, dir)}`);
      }
    });
  });
}
