// `npm run test:programs`: programs on the real SDKs, and the examples. The first run installs the SDKs.
import base from "../../../vitest.config.ts";
import { findPythonSdks, findTypeScriptSdks } from "./environments.mjs";

if (!findPythonSdks()) throw new Error("The Python SDKs could not be installed. They need python3-venv and PyPI.");
if (!findTypeScriptSdks()) throw new Error("The TypeScript SDKs could not be installed from the npm registry.");

// An SDK takes seconds to load, at each start of a program. These limits only catch a hang.
export default {
  test: { ...base.test, include: ["test/programs/sdks/*.sdk.ts"], testTimeout: 600_000, maxWorkers: 2 },
};
