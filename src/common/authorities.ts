import { existsSync, readFileSync } from "node:fs";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import type { Settings } from "../settings/settings.ts";

/** The operator's certificate authorities. These names often come with an image that had the file, so it may be missing. */
export function ownAuthorities(settings: Settings): { file?: string; certificates?: string } {
  const file = settings.CUSTOM_CA_BUNDLE ?? settings.REQUESTS_CA_BUNDLE ?? settings.SSL_CERT_FILE;
  return { file, certificates: file && existsSync(file) ? readFileSync(file, "utf8") : undefined };
}

/** TLS options that trust the operator's authorities beside the built-in ones. */
export function withOwnAuthorities(settings: Settings): { secureContext?: SecureContext } {
  const { certificates } = ownAuthorities(settings);
  return certificates ? { secureContext: createSecureContext({ ca: [...rootCertificates, certificates] }) } : {};
}
