// Schemathesis makes up requests from the OpenAPI document, valid ones and others. None may get a 500, or an answer
// that the document does not allow. `FUZZ_EXAMPLES` is how many it tries for each route, and `FUZZ_SEED` which.
import { writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { useEngine } from "../tools/support.ts";
import { runTool } from "./commands.ts";
import { findPythonClients } from "./environment.mjs";

const { FUZZ_EXAMPLES = "5", FUZZ_SEED = "1", FUZZ_PHASES = "fuzzing" } = process.env;
const CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";

const engine = useEngine(() => ({ HARNESS_ENGINE_ADMIN_GROUPS: "admins", HARNESS_ENGINE_SECRET: "k".repeat(32) }));

// Only the admin's own routes are tried as an admin, who could otherwise register made-up commands as MCP servers.
// CAIPE's contract has `suggest` answer 500 for an unknown provider, so that route is left out.
test.each([
  ["a user", [], "--exclude-path-regex=^/api/admin/|^/api/v1/assistant/suggest$"],
  ["an admin", ["admins"], "--include-path-regex=^/api/admin/"],
])("as %s", { timeout: 3_600_000 }, async (name, groups, routes) => {
  expect(Object.keys(networkInterfaces()), "Run this with `npm run test:protocols`").toEqual(["lo"]);
  const { stack, replica } = engine;
  stack.model.reply = { chunks: ["Hello."] };
  const caller = replica.as(name.slice(name.indexOf(" ") + 1), { groups });
  const owned = {
    owner_id: "user@example.com",
    owner_subject: "user-user",
    harness: { id: "native" },
    client_tools: true,
  };
  const target = await stack.addAgent(owned);
  const { runId } = await caller.chat({ ...target, message: "Hello." });

  // Some requests name things that exist, so that they get further than a 404.
  const known = {
    ...target,
    chat_id: target.conversation_id,
    run_id: runId,
    response_id: runId.replace("run-", "resp_"),
  };
  const values = [...Object.values(known), "native", "openai"];
  const configuration = join(stack.directory, "schemathesis.toml");
  writeFileSync(
    configuration,
    `[dictionaries.known]\nvalues = ${JSON.stringify(values)}\n
[generation.dictionaries]\nstring = { dictionary = "known", probability = 0.3 }\n
[parameters]\n${Object.entries(known)
      .map(([key, value]) => `"path.${key}" = "${value}"\n`)
      .join("")}`,
  );
  // The engine makes the document when it is first asked for.
  await replica.anonymous.get("/openapi.json");
  const { passed, output } = await runTool(
    `${findPythonClients()}/bin/schemathesis`,
    [
      ...[`--config-file=${configuration}`, "run", `${replica.url}/openapi.json`, routes, `--checks=${CHECKS}`],
      ...[`--header=Authorization: ${caller.headers.authorization}`, "--max-redirects=0", "--no-shrink"],
      ...["--wait-for-schema=120", "--request-timeout=120"],
      ...[`--phases=${FUZZ_PHASES}`, `--max-examples=${FUZZ_EXAMPLES}`, `--seed=${FUZZ_SEED}`],
      ...["--suppress-health-check=all", "--warnings=off", "--generation-database=none", "--continue-on-failure"],
    ],
    stack.directory,
  );
  console.log(output.slice(output.lastIndexOf("SUMMARY")));
  expect(passed, output).toBe(true);
});
