// Tells a database that is out of reach for now from one that refuses.
import {
  MongoBulkWriteError,
  MongoError,
  MongoNetworkError,
  MongoServerSelectionError,
  MongoWriteConcernError,
} from "mongodb";
import { StoreUnavailableError } from "../store.ts";

export const ANSWER_MILLISECONDS = 12_000;

/** The server's codes for a time-out, a shutdown or a member that is not the primary, and a socket's for a lost peer. */
const PASSING_CODES = new Set<unknown>([
  ...[6, 7, 50, 64, 89, 91, 134, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436],
  ...["EPIPE", "ECONNRESET"],
]);

export function isPassing(fault: Error | { code: number }): boolean {
  // A failed bulk write hides what kind of failure it was.
  if (fault instanceof MongoBulkWriteError && fault.errorResponse instanceof Error)
    return isPassing(fault.errorResponse);
  return (
    ("code" in fault && PASSING_CODES.has(fault.code)) ||
    fault instanceof MongoNetworkError ||
    fault instanceof MongoServerSelectionError ||
    fault instanceof MongoWriteConcernError ||
    (fault instanceof MongoError && fault.hasErrorLabel("RetryableWriteError"))
  );
}

/** The driver's own time-outs miss a case: a command written to a socket that has just closed waits forever. */
export function answered<Result>(operation: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new StoreUnavailableError(new Error("Timed out"))), ANSWER_MILLISECONDS);
    operation.then(
      (result) => {
        clearTimeout(timer);
        resolve(result);
      },
      (error: MongoError) => {
        clearTimeout(timer);
        reject(isPassing(error) ? new StoreUnavailableError(error) : error);
      },
    );
  });
}
