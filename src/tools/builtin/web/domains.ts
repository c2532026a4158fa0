import { domainToASCII } from "node:url";

const withoutRoot = (host: string): string => host.replace(/\.$/, "");

/** `patterns` is an `allowed_domains` setting, and `host` a URL's `hostname`. An empty setting allows nothing. */
export function isDomainAllowed(patterns: string, host: string): boolean {
  const name = withoutRoot(host);
  return patterns.split(",").some((written) => {
    const pattern = written.trim();
    if (pattern === "*") return true;
    const domain = withoutRoot(domainToASCII(pattern.replace(/^\*\./, "")));
    return domain !== "" && (name === domain || (pattern.startsWith("*.") && name.endsWith(`.${domain}`)));
  });
}
