import { timingSafeEqual } from "node:crypto";

/** Compares in constant time, so that a caller cannot find a token or a signature a character at a time. */
export function isSameSecret(expected: string, given: string): boolean {
  const [one, other] = [Buffer.from(expected), Buffer.from(given)];
  return one.length === other.length && timingSafeEqual(one, other);
}
