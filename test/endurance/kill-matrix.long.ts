// npm run kill-matrix
import { describeKillMatrix } from "../support/workload/kill-matrix.ts";

describeKillMatrix(1);
