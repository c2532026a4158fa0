import base from "../../vitest.config.ts";

const include = ["test/endurance/*.long.ts"];

export default { test: { ...base.test, include, testTimeout: 6 * 3_600_000, disableConsoleIntercept: true } };
