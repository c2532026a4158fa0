// Installs the real coding harnesses into the cache, beside the Node.js and the ripgrep that they need.
import { delimiter, join } from "node:path";
import { DESCRIPTORS } from "../../dist/harnesses/coding-harnesses.js";
import { cached, createCondaEnvironment, succeeds } from "../support/programs.mjs";

/** A new version takes a new folder. */
const FOLDER = "coding-harnesses-2";
const PACKAGES = DESCRIPTORS.map((each) => each.package.join("@"));

/**
 * The folder for HARNESS_ENGINE_CODING_PREFIX. Undefined if it could not be made.
 * @type {() => string | undefined}
 */
export function findCodingHarnesses() {
  return cached(FOLDER, (prefix) => {
    const options = ["--global", "--prefix", prefix, "--no-audit", "--no-fund", "--loglevel=error"];
    const PATH = [join(prefix, "bin"), process.env.PATH].join(delimiter);
    return (
      createCondaEnvironment(prefix, ["nodejs=22", "ripgrep"]) &&
      succeeds("npm", ["install", ...options, ...PACKAGES], { PATH })
    );
  });
}
