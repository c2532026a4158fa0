import { expect, test } from "vitest";
import { setupInputs } from "./setup-inputs.ts";

const inputsOf = (setup, texts) =>
  setupInputs(
    setup,
    new Map(Object.entries(texts).map(([path, text]) => [path, { bytes: Buffer.from(text), isExecutable: false }])),
  );
const npmFiles = (manifest = {}, locked = {}) => ({
  "package.json": JSON.stringify(manifest),
  "package-lock.json": JSON.stringify({ packages: { "": {}, "node_modules/a": locked } }),
});

test("a setup that only installs published packages needs only their lists", () => {
  const list = '# Ours\r\nhttpx[http2]>=0.27 ; python_version > "3" # why\r\na==1 \\\n  --hash=sha256:00\n';
  const files = { ...npmFiles({ scripts: { start: "node ." } }), "requirements.txt": list };
  const setup = "python -m pip install -q -r requirements.txt && npm ci";
  expect(inputsOf(setup, files)).toEqual(["requirements.txt", "package.json", "package-lock.json"]);
  expect(inputsOf("pip install openai==2.1", {})).toEqual([]);
});

test.each(["-e .", ".", "./lib", "a @ file:lib", "-r more.txt", "a-1-py3-none-any.whl", "--find-links wheels"])(
  "the requirement %s may need any file",
  (line) => expect(inputsOf("pip install -r list", { list: line })).toBeUndefined(),
);

test.each([
  "pip install .",
  "pip install a; make",
  "pip install a\nmake",
  "pip install -r lost",
  "npm ci && npm run build",
])("%j may need any file", (setup) => expect(inputsOf(setup, npmFiles())).toBeUndefined());

test.each([
  npmFiles({ scripts: { postinstall: "tsc" } }),
  npmFiles({ workspaces: ["lib"] }),
  npmFiles({}, { resolved: "lib", link: true }),
  npmFiles({}, { hasInstallScript: true }),
  { ...npmFiles(), ".npmrc": "" },
])("npm ci may need any file, case %#", (files) => expect(inputsOf("npm ci", files)).toBeUndefined());
