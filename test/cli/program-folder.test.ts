// Which files of a folder are a program's code, and which are agents.
import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  rmSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readAgents } from "../../src/cli/files/agent-files.ts";
import { readAll } from "../../src/cli/files/agent-paths.ts";
import { MAX_CODE_BYTES } from "../../src/domain/program-code.ts";

const agentFile = (folder) => `name: Refunds\nprogram:\n  folder: ${folder}\n  command: python agent.py\n`;

function folderWith(files) {
  const root = mkdtempSync(join(tmpdir(), "program-folder-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, text] of Object.entries({ "refunds.yaml": agentFile("./code"), ...files })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

const read = (root) => readAgents(readAll([root]));
const pathsIn = (root) => [...read(root)[0].code.keys()];

test("leaves out what any .gitignore names, and says so of a .env", () => {
  const root = folderWith({
    ".gitignore": "*.log\n",
    "code/.gitignore": "\ufeffbuild/\r\n/only-here\r\n",
    "code/deep/.gitignore": "!kept.log\n",
    ...Object.fromEntries(
      ["agent.py", "a.log", "build/out", "only-here", "deep/only-here", "deep/kept.log", "deep/build", "deep/.git/HEAD"]
        .concat(".env", "deep/.env.local", "__pycache__/a.pyc", "data/secret", "data/engine.sqlite")
        .map((path) => [`code/${path}`, ""]),
    ),
  });
  expect(pathsIn(root)).toEqual([
    ".gitignore",
    "agent.py",
    "deep/.gitignore",
    "deep/build",
    "deep/kept.log",
    "deep/only-here",
  ]);
  expect(read(root)[0].warnings.map(({ message }) => message.split(" ")[0])).toEqual([".env", "deep/.env.local"]);
});

test("a folder that is named, or taken back in, keeps to the other rules above it", () => {
  const root = folderWith({
    ".gitignore": "code/\n*.key\n\\[build\\]/\n",
    "code/.gitignore": "!\\[build\\]/\n",
    ...Object.fromEntries(["agent.py", "a.key", "[build]/out", "[build]/b.key"].map((path) => [`code/${path}`, ""])),
  });
  expect(pathsIn(root)).toEqual([".gitignore", "[build]/out", "agent.py"]);
});

test("the id depends on paths, bytes and the executable bit alone", () => {
  const idOf = (root) => read(root)[0].fields.program.code;
  const [one, other] = [1, 2].map(() => folderWith({ "code/agent.py": "print(1)" }));
  utimesSync(join(other, "code/agent.py"), 1, 1);
  chmodSync(join(other, "code/agent.py"), 0o660);
  expect(idOf(other)).toBe(idOf(one));
  chmodSync(join(other, "code/agent.py"), 0o700);
  expect(idOf(other)).not.toBe(idOf(one));
});

test.each(["/etc/hostname", "../refunds.yaml", "here/.."])("a link to %s is refused", (target) => {
  const root = folderWith({ "code/agent.py": "" });
  symlinkSync(".", join(root, "code/here"));
  symlinkSync(target, join(root, "code/out"));
  expect(() => read(root)).toThrow(`refunds.yaml:3: program.folder: out is a link to ${target}`);
});

test("a folder that is missing or too large is refused", () => {
  expect(() => read(folderWith({}))).toThrow("program.folder: There is no folder");
  const root = folderWith({ "code/weights": "" });
  truncateSync(join(root, "code/weights"), MAX_CODE_BYTES + 1);
  expect(() => read(root)).toThrow("holds more than 32 MiB, counted up to weights");
});

test("a program's own YAML and JSON files are not agents, also beside the agent's file", () => {
  const own = {
    "package.json": '{"name": "refunds"}',
    "data/broken.json": "{",
    "prompts/a.yaml": "name: A\nsystem_prompt: B",
  };
  const beside = folderWith({ ...own, "refunds.yaml": agentFile("."), "other.yaml": "name: Other\nsystem_prompt: Hi" });
  expect(read(beside).map(({ id }) => id)).toEqual(["agent-other", "agent-refunds"]);
  const above = folderWith({ "refunds.yaml": "", "z/refunds.yaml": agentFile("../code"), "code/package.json": "{}" });
  expect(read(above).map(({ id }) => id)).toEqual(["agent-refunds"]);
});
