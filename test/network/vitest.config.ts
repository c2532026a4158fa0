// The tests that install Python packages, which `npm test` does not.
import base from "../../vitest.config.ts";

export default { test: { ...base.test, include: ["test/network/*.clients.ts"] } };
