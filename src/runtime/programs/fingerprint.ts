// How a request is recognized when a program makes it again.
import { hash } from "node:crypto";

export interface Fingerprint {
  /** Equal only for the very same request. */
  key: string;
  /** Equal for requests that differ in nothing but timestamps and random ids. Absent if it has none of those. */
  shape?: string;
}

/** Above this size a request is taken for data, such as an upload, and only its very bytes are recognized. */
const LARGEST_SHAPED_BYTES = 1024 * 1024;
const MAX_VARYING = 200;

const VARYING_FORMS = [
  // 2027-01-02T17:30:05.123+01:00, also as a URL has it, and 17:30:05 alone.
  String.raw`(?:\d{4}-\d\d-\d\d(?:[T +]|%20)\d\d(?::|%3A)\d\d(?:(?::|%3A)\d\d)?|\b\d\d:\d\d:\d\d)(?:[.,]\d+)?`,
  // Seconds, milliseconds, microseconds or nanoseconds since 1970, from 2023 to 2039.
  String.raw`(?<![\w.])(?:1[7-9]|2[01])\d{8}(?:\d{3}){0,3}(?:\.\d+)?(?!\w)`,
  String.raw`[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}`,
  // A long run of both letters and digits, as ULIDs, tokens and ids in hexadecimal are.
  String.raw`(?<![A-Za-z\d])(?=[A-Za-z]{0,63}\d)(?=\d{0,63}[A-Za-z])[A-Za-z\d]{16,64}(?![A-Za-z\d])`,
];
/** Each form begins with eight such characters, and few words do. Testing for those first halves the time. */
const VARYING = new RegExp(`(?=${"[\\w:-]".repeat(8)})(?:${VARYING_FORMS.join("|")})`, "g");

const digest = (data: string | Buffer): string => hash("sha256", data, "base64url").slice(0, 22);

/** `varying` has its timestamps and random ids, in order. It is absent if there are too many to keep. */
export function fingerprintOf(request: string | Buffer): Fingerprint & { varying?: string[] } {
  const key = digest(request);
  if (request.length > LARGEST_SHAPED_BYTES) return { key };
  const varying: string[] = [];
  // Latin-1 gives each byte a character of its own, so that no two bodies come to the same text.
  const masked = request.toString("latin1").replace(VARYING, (found) => {
    varying.push(found);
    return "\0";
  });
  if (varying.length === 0) return { key };
  return { key, shape: digest(masked), varying: varying.length > MAX_VARYING ? undefined : varying };
}
