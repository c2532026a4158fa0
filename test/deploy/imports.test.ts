import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

const FORBIDDEN = {
  "src/runs/to-edge.ts": 'import type { App } from "../http/app.ts";',
  "src/runs/to-root.ts": 'export { createEngine } from "../engine.ts";',
  "src/store/to-core.ts": 'import "../runs/run.ts";',
  "src/common/to-store.ts": 'import "../store/store.ts";',
  "src/settings/to-driver.ts": 'import "../harnesses/claude/driver.ts";',
  "src/harnesses/strands/to-core.ts": 'const load = () => import("../../models/gateway.ts");',
  "src/harnesses/strands/to-sibling.ts": 'import "../claude/harness.ts";',
  "src/harnesses/shared/to-core.ts": 'import "../harnesses.ts";',
  "src/memory/to-client.ts": 'import { ObjectId } from "mongodb";',
  "src/http/to-driver.ts": 'import "../store/sqlite/sql.ts";',
  "src/runs/to-tool.ts": 'import { up } from "#mongo-predeploy";',
  "packages/mongo-predeploy/src/to-engine.ts": 'import "../../../src/common/log.ts";',
};

const ALLOWED = {
  "src/http/routes.ts": 'import "../runs/run.ts"; import "../engine.ts";',
  "src/runs/run.ts": 'import "../store/store.ts"; // import "../http/app.ts";',
  "src/store/open-store.ts": 'import "./sqlite/sql.ts"; import "../settings/settings.ts";',
  "src/store/mongodb/schema.ts": 'import "mongodb"; import "#mongo-predeploy";',
  "src/harnesses/strands/driver.ts": 'import "../contract.ts"; import "./harness.ts"; import "@strands-agents/sdk";',
  "packages/mongo-predeploy/src/index.ts": 'import "mongodb"; import "./errors.ts";',
};

test("the import check names each import that points the wrong way, and no other", () => {
  const root = mkdtempSync(join(tmpdir(), "imports-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, text] of Object.entries({ ...FORBIDDEN, ...ALLOWED })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }

  const script = join(import.meta.dirname, "../../scripts/check-imports.mjs");
  const { status, stdout } = spawnSync(process.execPath, [script, root], { encoding: "utf8", env: {} });

  expect(stdout.match(/^\S+/gm)?.sort()).toEqual(Object.keys(FORBIDDEN).sort());
  expect(status).toBe(1);
});
