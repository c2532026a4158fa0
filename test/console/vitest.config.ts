// `npm run test:console`: the browser tests that `npm test` has no time for. Add `-- NAME` for one topic.
import { BaseSequencer } from "vitest/node";
import base from "../../vitest.config.ts";

/** One file takes about as long as all the others, so it must not start last. */
class LongestFirst extends BaseSequencer {
  async sort(files) {
    const isLongest = ({ moduleId }) => Number(moduleId.includes("every-screen"));
    return (await super.sort(files)).sort((one, other) => isLongest(other) - isLongest(one));
  }
}

const include = ["test/console/topics/*.browser.ts"];
export default { test: { ...base.test, include, maxWorkers: 2, sequence: { sequencer: LongestFirst } } };
