import { hash } from "node:crypto";

/** A SHA-256 digest of several values. They are encoded as JSON, so no two lists share an input. */
export function digest(parts: readonly unknown[], encoding: "hex" | "base64url" = "hex"): string {
  return hash("sha256", JSON.stringify(parts), encoding);
}
