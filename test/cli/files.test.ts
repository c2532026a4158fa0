import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { readAgents } from "../../src/cli/files/agent-files.ts";
import { readAll } from "../../src/cli/files/agent-paths.ts";
import { agentJsonSchema } from "../../src/cli/files/agent-schema.ts";
import { asWritten, toYaml } from "../../src/cli/files/agent-text.ts";
import { readDocuments } from "../../src/cli/files/documents.ts";
import { readEnvFile } from "../../src/cli/files/env.ts";
import { useFolder } from "./support.ts";

const { write } = useFolder();

const SAVED_AS = {
  "with a BOM": (text) => `\ufeff${text}`,
  "with CRLF": (text) => text.replaceAll("\n", "\r\n"),
  "as UTF-16": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  "with comments": (text) => `# Mine\n\n${text}\n# The end`,
};

describe("Agent files", () => {
  const CLEAN = "name: Helper\nsystem_prompt: |\n  Be naïve.\n  Be brief.\nharness: strands\n";
  const read = (content, name = "a.yaml") =>
    readAgents(readDocuments(write(name, content))).map(({ id, fields }) => asWritten(id, fields));
  const HELPER = { id: "agent-helper", name: "Helper", system_prompt: "Be naïve.\nBe brief.\n", harness: "strands" };

  test.each(Object.entries(SAVED_AS))("one saved %s is the same agent", (_, save) => {
    expect(read(save(CLEAN))).toEqual([HELPER]);
  });

  test("documents, lists, merge keys and JSON with comments all give agents", () => {
    const other = { ...HELPER, id: "other" };
    expect(read(`---\n${CLEAN}description:\n---\n# Nothing\n---\nid: other\n${CLEAN}---\n`)).toEqual([HELPER, other]);
    expect(read(`- &base ${JSON.stringify(HELPER)}\n- <<: *base\n  id: other\n`)).toEqual([HELPER, other]);
    expect(read(`// Mine\n[\n\t${JSON.stringify(HELPER)},\n]`, "a.json")).toEqual([HELPER]);
  });

  test.each([
    ["interupt_on: {}", ":6: interupt_on: Unknown field. Did you mean interrupt_on?"],
    ["limits:\n  max_tokens: 5", ":7: limits.max_tokens: Unknown field."],
    ["builtin_tools:\n  curl:\n    allowed_domain: a.example", ":8: builtin_tools.curl.allowed_domain: Unknown field."],
    ["interrupt_on:\n  builtin:\n    ls: yes", ":8: interrupt_on.builtin.ls: Expected boolean or object."],
    [
      "interrupt_on:\n  builtin:\n    ls:\n      allowed_decisions: [ok]",
      ":9: interrupt_on.builtin.ls.allowed_decisions.0: Invalid",
    ],
    ["allowed_tools: {mcp-a: true}\ninterrupt_on:\n  a: {b: true}", ":8: interrupt_on.a: This is neither"],
    ["name: Again", ":6: name: Given twice."],
    ["description: Note: this", ":6: Not YAML."],
    ["ui: &ui {self: *ui}", ":1: Converting circular"],
    ["---\nname: Second", ":7: system_prompt: Required."],
    ["---\nname: Агент 1\nsystem_prompt: x", ":7: id: Required"],
    [`---\n${CLEAN}`, "a.yaml:7 also defines agent-helper."],
  ])("%j is refused with its line", (more, message) => {
    expect(() => read(`${CLEAN}${more}\n`)).toThrow(message);
  });

  test("CAIPE's seed gives its agents, by itself or in a chart's values, and what is left out is said", () => {
    const variable = (name) => `$\{${name}}`;
    const agent = {
      id: "reviewer",
      system_prompt: `Use ${variable("PATH")}.`,
      model_id: variable("NO_SUCH_MODEL:-gpt-4o"),
      model_provider: "azure-openai",
      owner_team: "sre",
    };
    const seed = { models: [{ model_id: "m" }], mcp_servers: [], rag_sources: [], agents: [agent] };
    for (const document of [seed, { image: "x", appConfig: seed }, { "caipe-ui": { appConfig: seed } }]) {
      const [{ id, fields, warnings }] = readAgents(readDocuments(write("seed.yaml", toYaml(document))));
      expect(asWritten(id, fields)).toEqual({
        id: "reviewer",
        name: "reviewer",
        system_prompt: agent.system_prompt,
        model: { provider: "azure-openai", id: "gpt-4o" },
        owner_team_slug: "sre",
      });
      expect(warnings.map(({ field }) => field.split(".").at(-1))).toEqual(["models", "visibility", "system_prompt"]);
    }
    expect(read(`${CLEAN}model_id: m\nmodel_provider: openai`)[0].model).toEqual({ provider: "openai", id: "m" });
    expect(() => read("agents:\n  - id: a\n    promt: x")).toThrow("a.yaml:3: agents.0.promt: Unknown field.");
    expect(() => read(`${CLEAN}mcp_servers: []`)).toThrow("mcp_servers: Unknown field.");
  });

  test("JSON and encodings are refused with their lines too", () => {
    expect(() => read('{\n"name": "A"\n"system_prompt": "B"}', "a.json")).toThrow(
      "a.json:3: Not JSON: comma expected.",
    );
    expect(() => read('{"name": "A",\n"system_prompt": 5}', "a.json")).toThrow(
      "a.json:2: system_prompt: Invalid input",
    );
    expect(() => read(Buffer.from(CLEAN, "latin1"))).toThrow("a.yaml:3: This is not UTF-8.");
  });

  test("a workspace is written with its persistence only where that is not the default", () => {
    const network = ["pypi.org"];
    const written = (workspace) => asWritten("helper", { ...HELPER, workspace }).workspace;
    expect(written({ persistence: "none", network })).toEqual({ network });
    expect(written({ persistence: "run", network })).toEqual({ persistence: "run", network });
  });

  test("the examples fit the published schema, and read back the same once written", () => {
    const fits = new Ajv().compile(JSON.parse(readFileSync("agent.schema.json", "utf8")));
    const agents = readAgents(readAll(["examples/agents"]));
    expect(agents).toHaveLength(3);
    for (const { id, fields, source } of agents) {
      expect(fits(source.value)).toBe(true);
      expect(read(toYaml(asWritten(id, fields)))).toEqual([asWritten(id, fields)]);
    }
    expect(fits({ ...HELPER, limits: { max_tokens: 1 } })).toBe(false);
  });

  test.each(["claude_code", { id: "acp", profile_id: "mine" }])(
    "one on %j needs no prompt, and may have rules for the program's own tools",
    (harness) => {
      const fits = new Ajv().compile(JSON.parse(readFileSync("agent.schema.json", "utf8")));
      const agent = { id: "fixer", name: "Fixer", harness, interrupt_on: { program: { Bash: true } } };
      const [written] = read(toYaml(agent));
      expect(written).toMatchObject(agent);
      expect(read(toYaml(written))).toEqual([written]);
      expect([fits(agent), fits({ ...agent, harness: "native" })]).toEqual([true, false]);
    },
  );

  test("agent.schema.json is current (npm run generate rewrites it)", async () => {
    await expect(`${JSON.stringify(agentJsonSchema(), null, 2)}\n`).toMatchFileSnapshot("../../agent.schema.json");
  });
});

describe(".env files", () => {
  const read = (content) =>
    Object.fromEntries([...readEnvFile(write("a.env", content))].map(([name, { value }]) => [name, value]));
  const CLEAN = `A=1\nexport B = two words # why\nC="a#b\\n\\"" # why\nD='$x\ny'\nE=["a"]\nF=\nG=p#ss=\nA=2\n`;

  test.each(Object.entries(SAVED_AS))("one saved %s has the same values", (_, save) => {
    expect(read(save(CLEAN))).toEqual({
      A: "2",
      B: "two words",
      C: 'a#b\n"',
      D: "$x\ny",
      E: '["a"]',
      F: "",
      G: "p#ss=",
    });
  });

  test.each([
    ["PORT: 80", ":10: Expected NAME=value."],
    ['KEY="secret', ":10: KEY: The quote is not closed."],
    ['KEY="secret\nNEXT="b"', ":10: KEY: Text follows the closing quote"],
    ["KEY=“secret”", ":10: KEY: These are typographic quotes."],
  ])("%j is refused with its line, and without its value", (more, message) => {
    expect(() => read(CLEAN + more)).toThrow(message);
    expect(() => read(CLEAN + more)).not.toThrow("secret");
  });
});

test("the example in docs/agents.md is an agent's file", () => {
  const [, example] = /^```yaml\n(.*?)^```/ms.exec(readFileSync("docs/agents.md", "utf8"));
  expect(readAgents(readDocuments(write("example.yaml", example)))).toMatchObject([{ id: "support" }]);
});
