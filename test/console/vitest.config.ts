// `npm run test:console`: the browser tests that `npm test` has no time for. Add `-- NAME` for one topic.
import base from "../../vitest.config.ts";

export default { test: { ...base.test, include: ["test/console/topics/*.browser.ts"], maxWorkers: 2 } };
