import { MongoNetworkError, MongoServerError } from "./dependencies.ts";

/** The run was turned down and nothing was applied. The command line exits 2. */
export class Refusal extends Error {
  override name = "Refusal";
}

/** A step failed part-way. What it finished is recorded, and a rerun carries on from there. Exit code 1. */
export class MigrationFailure extends Error {
  override name = "MigrationFailure";
}

export const ServerCode = {
  unauthorized: 13,
  namespaceNotFound: 26,
  indexNotFound: 27,
  namespaceExists: 48,
  indexOptionsConflict: 85,
  indexKeySpecsConflict: 86,
  documentValidationFailure: 121,
  cannotIndexParallelArrays: 171,
  transactionTooLarge: 388,
  duplicateKey: 11000,
  interrupted: 11601,
  cannotExtractGeoKeys: 16755,
} as const;

/** The host is unreachable, shutting down, or no longer the primary. */
const failoverCodes = [6, 7, 89, 91, 189, 9001, 10107, 11600, 11602, 13435, 13436];

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof MongoServerError && codes.includes(Number(error.code));
}

/** For `.catch`: lets these server errors pass as `undefined`, and throws any other. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

export function isFailover(error: unknown): boolean {
  return error instanceof MongoNetworkError || hasCode(error, ...failoverCodes);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
