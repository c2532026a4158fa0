// The clients on a program and in Python, the conformance suites, and Schemathesis. Run them with run.mjs.
import base from "../../vitest.config.ts";

export default { test: { ...base.test, include: ["test/protocols/*.long.ts"], maxWorkers: 2 } };
