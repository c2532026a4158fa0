// The tests that install the packages from the registry and a tarball, which are too slow for `npm test`.
import base from "../../vitest.config.ts";

const limits = { testTimeout: 1_200_000, hookTimeout: 600_000, expect: { poll: { timeout: 120_000, interval: 100 } } };

export default { test: { ...base.test, ...limits, include: ["test/shipping/*.installed.ts"] } };
