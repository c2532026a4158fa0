// The Python that a worker gives to programs.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { promisify } from "node:util";
import type { Platform } from "../programs/protocol.ts";

const SYSTEM_PYTHONS = ["/usr/local/bin/python3", "/usr/bin/python3"];

/** `pips` are the places that pip can be imported from: an installed package, or the wheel that Python comes with. */
const FIND_PIP = `
import glob, importlib.util, os, sys, sysconfig
def folder_of(name):
    spec = importlib.util.find_spec(name)
    return spec and spec.origin and os.path.dirname(spec.origin)
wheels = [sysconfig.get_config_var("WHEEL_PKG_DIR"), folder_of("ensurepip") and folder_of("ensurepip") + "/_bundled"]
pips = [folder_of("pip")] if folder_of("pip") else [pip for each in wheels if each for pip in glob.glob(each + "/pip-*.whl")]
`;

const DESCRIBE = `${FIND_PIP}
print(sys.version.split()[0], os.path.realpath(sys.executable))
print(len(pips))
`;

/** Installing pip into the environment would take seconds, also for a setup that has no use for it. It is linked in. */
const MAKE_ENVIRONMENT = `${FIND_PIP}
import venv
root = sys.argv[1]
venv.create(root, symlinks=True)
if pips:
    source = pips[0]
    if os.path.isdir(source):
        source = root + "/borrowed"
        os.mkdir(source)
        os.symlink(pips[0], source + "/pip")
    with open(glob.glob(glob.escape(root) + "/lib/*/site-packages")[0] + "/borrowed-pip.pth", "w") as file:
        print(source, file=file)
    for name in ("pip", "pip3"):
        with open(root + "/bin/" + name, "w") as file:
            print('#!/bin/sh', 'exec "\${0%/*}/python" -m pip "$@"', sep="\\n", file=file)
        os.chmod(file.name, 0o755)
`;

export class Python {
  readonly executable: string | undefined;

  constructor(given?: string) {
    this.executable = given ?? SYSTEM_PYTHONS.find((path) => existsSync(path));
  }

  async describe(): Promise<Pick<Platform, "python" | "hasPip">> {
    const [python, pips] = (await this.#run(DESCRIBE).catch(() => "")).split("\n");
    return { python: python || null, hasPip: Number(pips) > 0 };
  }

  /** A virtual environment, in which `pip install` needs no flag to get past PEP 668. Without Python there is none. */
  async makeEnvironment(path: string): Promise<void> {
    if ((await this.describe()).python) await this.#run(MAKE_ENVIRONMENT, path);
  }

  async #run(script: string, ...args: string[]): Promise<string> {
    if (!this.executable) return "";
    return (await promisify(execFile)(this.executable, ["-I", "-c", script, ...args], { env: {} })).stdout;
  }
}
