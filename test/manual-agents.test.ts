// Every agent that the manual shows, whole or in part, is one that an editor with the published schema accepts.
import { readdirSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";

const schema = JSON.parse(readFileSync("agent.schema.json", "utf8"));
const fits = new Ajv().compile(schema);
const pages = readdirSync("docs", { recursive: true }).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []));

const examples = ["README.md", ...pages].flatMap((page) =>
  [...readFileSync(page, "utf8").matchAll(/^```yaml\n(.*?)^```/gms)]
    .map(([, text]) => [page, parse(text)])
    .filter(([, value]) => Object.keys(value)[0] in schema.properties),
);

test("the README shows each kind of agent", () => {
  expect(examples.filter(([page]) => page === "README.md")).toHaveLength(3);
});

test.each(examples)("an agent in %s fits the schema", (_, shown) => {
  const rest = shown.program ? { program: { command: "sh agent.sh", ...shown.program } } : { system_prompt: "Help." };
  fits(shown.name ? shown : { name: "Example", ...shown, ...rest });
  expect(fits.errors).toBeNull();
});
