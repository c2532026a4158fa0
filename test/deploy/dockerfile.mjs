// Carries out a Dockerfile without Docker. Each stage is a folder, and the base image is conda-forge's build of the
// same Node.js release. Nothing is isolated, so a RUN step must keep to paths below its WORKDIR.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { basename, join, matchesGlob, posix, relative } from "node:path";
import { split } from "shlex";
import { createCondaEnvironment } from "../support/programs.mjs";

/**
 * @typedef {object} Stage
 * @property {string} root The folder that stands for `/`.
 * @property {string} workdir
 * @property {Record<string, string>} env With `PATH` pointing into `root` and the base image.
 * @property {Record<string, string>} args
 * @property {string} [user]
 * @property {string[]} [entrypoint]
 * @property {string[]} [cmd]
 */

/** @type {(path: string) => string[]} */
function linesOf(path) {
  const lines = readFileSync(path, "utf8").replaceAll("\\\n", "").split("\n");
  return lines.map((line) => line.trim()).filter((line) => line && !line.startsWith("#"));
}

/** @type {(dockerfile: string, context: string, scratch: string, buildArgs?: Record<string, string>) => Stage} */
export function build(dockerfile, context, scratch, buildArgs = {}) {
  const ignored = linesOf(join(context, ".dockerignore"));
  const isInContext = (path) => !ignored.some((pattern) => matchesGlob(relative(context, path), pattern));
  const stages = new Map();
  let stage;
  const inside = (path) => join(stage.root, posix.resolve(stage.workdir, path));

  const instructions = {
    FROM(text) {
      stage = stages.get(text);
      if (stage) return;
      const [, major, name = "image"] = /^node:(\d+)-slim(?: AS (\w+))?$/.exec(text) ?? [];
      const base = join(scratch, `node-${major}`);
      if (!statSync(base, { throwIfNoEntry: false }) && !createCondaEnvironment(base, [`nodejs=${major}`])) {
        throw new Error(`Nothing can stand in for ${text}.`);
      }
      stage = { root: join(scratch, name), workdir: "/", env: { PATH: `${base}/bin:/usr/bin:/bin` }, args: {} };
      stages.set(name, stage);
    },
    WORKDIR(text) {
      stage.workdir = text;
      mkdirSync(inside("."), { recursive: true });
    },
    COPY(text) {
      const words = split(text);
      const from = words[0].startsWith("--from=") && stages.get(words.shift().slice("--from=".length)).root;
      const target = words.pop();
      for (const word of words) {
        const source = join(from || context, word);
        const intoFolder = statSync(source).isFile() && /(^\.|\/)$/.test(target);
        const destination = inside(intoFolder ? posix.join(target, basename(source)) : target);
        cpSync(source, destination, {
          recursive: true,
          verbatimSymlinks: true,
          filter: from ? undefined : isInContext,
        });
      }
    },
    RUN(text) {
      // This machine's settings tell npm where its registry and its cache are.
      const npm = Object.entries(process.env).filter(([name]) =>
        /^(npm_config_|HOME$|NODE_EXTRA|\w+_proxy$)/i.test(name),
      );
      const env = { ...Object.fromEntries(npm), ...stage.args, ...stage.env };
      execFileSync("sh", ["-c", text], { cwd: inside("."), env, stdio: "inherit" });
    },
    ARG(text) {
      const [name, usual] = text.split("=");
      stage.args[name] = buildArgs[name] ?? usual;
    },
    ENV(text) {
      for (const [name, value] of split(text).map((pair) => pair.split(/=(.*)/))) {
        const parts = value.split(":").map((part) => (part.startsWith("/") ? inside(part) : part));
        stage.env[name] = parts.join(":").replace(/\$(\w+)/g, (_, variable) => stage.env[variable]);
      }
    },
    USER: (text) => (stage.user = text),
    EXPOSE: (text) => (stage.port = text),
    ENTRYPOINT: (text) => (stage.entrypoint = JSON.parse(text)),
    CMD: (text) => (stage.cmd = JSON.parse(text)),
  };

  let isOtherTarget = false;
  for (const line of linesOf(join(context, dockerfile))) {
    const [, name, text] = /^(\w+)\s+(.*)$/.exec(line);
    // A named stage on top of another is built only with `--target`. It installs system packages, which needs a container.
    if (name === "FROM") isOtherTarget = /^\w+ AS \w+$/.test(text);
    if (isOtherTarget) continue;
    if (!instructions[name]) throw new Error(`${name} is not an instruction that this script can carry out.`);
    console.log(`${dockerfile}: ${line}`);
    instructions[name](text);
  }
  return stage;
}
