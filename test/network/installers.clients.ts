// The real pip and npm, typed as people type them, against a registry on loopback.
import { execFileSync, spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseEngineSettings } from "../../src/engine-settings.ts";
import { startService } from "../../src/service.ts";
import { addProgram } from "../programs/code-support.ts";
import { startSites } from "../programs/sites.ts";
import { SANDBOXED } from "../programs/support.ts";
import { describeBubblewrap } from "../sandboxes/support.ts";
import { createClient } from "../support/client.ts";
import { startStack } from "../support/stack.ts";

const PYTHON = "/usr/bin/python3";
const hasPip = spawnSync(PYTHON, ["-c", "import pip, venv"]).status === 0;
const WHEEL = "greeting-1.0-py3-none-any.whl";
const MAKE_WHEEL = `
import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as wheel:
    wheel.writestr("greeting.py", "def main(): print('Hello')")
    info = lambda name, text: wheel.writestr("greeting-1.0.dist-info/" + name, text)
    info("METADATA", "Metadata-Version: 2.1\\nName: greeting\\nVersion: 1.0\\n")
    info("WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
    info("entry_points.txt", "[console_scripts]\\ngreet = greeting:main\\n")
    info("RECORD", "")
`;
const AGENT_PY = `import greeting, sqlite3
greeting.main()
with sqlite3.connect("state.db") as state:
    state.execute("create table if not exists turns (at)")
    print(state.execute("insert into turns values (1)").lastrowid)
`;

function installers(env) {
  let stack, sites, service, admin, network;

  beforeAll(async () => {
    sites = await startSites();
    stack = await startStack({ ...SANDBOXED, ...sites.env, ...env });
    const isDev = env.HARNESS_ENGINE_SANDBOX_BUBBLEWRAP === "off";
    service = await startService({ ...parseEngineSettings(stack.env), isDev });
    const token = stack.identity.token({ sub: "admin", email: "admin@example.com", groups: ["admins"] });
    admin = createClient(`http://127.0.0.1:${service.port}`, { authorization: `Bearer ${token}` });
    await stack.until(async () => (await admin.get("/readyz")).status === 200);
    network = { workspace: { network: [sites.shop.host] } };
  });
  afterAll(async () => {
    await service.stop();
    await stack.close().finally(() => sites.close());
  });

  test.runIf(hasPip)("pip installs packages and their scripts, and not again after an edit to the code", async () => {
    execFileSync(PYTHON, ["-c", MAKE_WHEEL, join(stack.directory, WHEEL)]);
    const page = `<!DOCTYPE html><a href="/${WHEEL}">${WHEEL}</a>`;
    sites.routes.set("/simple/greeting/", (response) => response.setHeader("content-type", "text/html").end(page));
    sites.routes.set(`/${WHEEL}`, (response) => response.end(readFileSync(join(stack.directory, WHEEL))));
    const folder = {
      "requirements.txt": `--index-url ${sites.shop.url}/simple\ngreeting==1.0\n`,
      "agent.py": AGENT_PY,
    };
    const program = { setup: "pip install -r requirements.txt", command: "python agent.py && greet" };
    const agent = await addProgram(admin, folder, program, network);
    expect(await agent.ask("python")).toMatchObject({ error: undefined, text: "Hello\n1\nHello\n" });

    await agent.change({ ...folder, "agent.py": `${AGENT_PY}print("Edited")` });
    const edited = await agent.ask("python");
    expect([edited.text, edited.of("setup.started")]).toEqual(["Hello\n2\nEdited\nHello\n", []]);
  });

  test("npm installs packages, where Node.js finds them", async () => {
    const source = join(stack.directory, "package");
    mkdirSync(source);
    writeFileSync(join(source, "package.json"), '{"name": "greeting", "version": "1.0.0"}');
    writeFileSync(join(source, "index.js"), 'module.exports = "Hello"');
    const tarball = execFileSync("tar", ["-czf", "-", "-C", stack.directory, "package"]);
    sites.routes.set("/greeting.tgz", (response) => response.end(tarball));
    const manifest = { name: "agent", type: "module", dependencies: { greeting: "1.0.0" } };
    const integrity = `sha512-${hash("sha512", tarball, "base64")}`;
    const locked = { version: "1.0.0", resolved: `${sites.shop.url}/greeting.tgz`, integrity };
    const folder = {
      "package.json": JSON.stringify(manifest),
      "package-lock.json": JSON.stringify({
        lockfileVersion: 3,
        packages: { "": manifest, "node_modules/greeting": locked },
      }),
      "agent.js": 'import greeting from "greeting"; console.log(greeting);',
    };
    const command = `node agent.js && test "$(node --print process.execPath)" = ${process.execPath}`;
    const agent = await addProgram(admin, folder, { setup: "npm ci", command }, network);
    expect(await agent.ask()).toMatchObject({ error: undefined, text: "Hello\n" });
  });
}

describeBubblewrap("a setup in bubblewrap", () => installers({}));
describe("a setup in `dev` without bubblewrap", () => installers({ HARNESS_ENGINE_SANDBOX_BUBBLEWRAP: "off" }));
