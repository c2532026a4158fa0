// One kill serves all points here. `npm run kill-matrix` gives each point its own.
import { describeKillMatrix } from "../support/workload/kill-matrix.ts";

describeKillMatrix();
