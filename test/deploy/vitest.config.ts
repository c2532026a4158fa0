// The tests that start a Kubernetes API server, which are too slow for `npm test`.
import base from "../../vitest.config.ts";

export default { test: { ...base.test, include: ["test/deploy/*.cluster.ts"] } };
