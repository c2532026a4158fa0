// A certificate authority that only one sandbox trusts, so that the engine can read its HTTPS. Its key stays in memory.
import { KeyObject, type webcrypto } from "node:crypto";
import { isIP } from "node:net";
import { createSecureContext, type SecureContext } from "node:tls";
import * as x509 from "@peculiar/x509";
import { LRUCache } from "lru-cache";
import { DAY_MILLISECONDS } from "../../common/day.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const NAME = "CN=Harness Engine sandbox";
const KEPT_HOSTS = 128;

export interface CertificateAuthority {
  /** In PEM. */
  certificate: string;
  /** For a server that answers as `host`. */
  contextFor(host: string): Promise<SecureContext>;
}

const generateKeys = (): Promise<webcrypto.CryptoKeyPair> => crypto.subtle.generateKey(ALGORITHM, true, ["sign"]);

/** Python 3.13 and later refuse a chain that lacks key identifiers or key usages. */
export async function createAuthority(): Promise<CertificateAuthority> {
  const [own, servers] = await Promise.all([generateKeys(), generateKeys()]);
  const shared = {
    issuer: NAME,
    // A pod's clock may be behind the engine's.
    notBefore: new Date(Date.now() - DAY_MILLISECONDS),
    notAfter: new Date(Date.now() + 365 * DAY_MILLISECONDS),
    signingAlgorithm: ALGORITHM,
    signingKey: own.privateKey,
  };
  const root = await x509.X509CertificateGenerator.create({
    ...shared,
    subject: NAME,
    publicKey: own.publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(own.publicKey),
    ],
  });
  const key = KeyObject.from(servers.privateKey).export({ type: "pkcs8", format: "pem" });

  async function issue(host: string): Promise<SecureContext> {
    const leaf = await x509.X509CertificateGenerator.create({
      ...shared,
      subject: "CN=Harness Engine proxy",
      publicKey: servers.publicKey,
      extensions: [
        new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? "ip" : "dns", value: host }]),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        await x509.AuthorityKeyIdentifierExtension.create(own.publicKey),
      ],
    });
    return createSecureContext({ key, cert: leaf.toString("pem") });
  }

  const contexts = new LRUCache<string, Promise<SecureContext>>({ max: KEPT_HOSTS, memoMethod: issue });
  return { certificate: root.toString("pem"), contextFor: (host) => contexts.memo(host) };
}
