import { domainToASCII } from "node:url";

/** No name in the DNS has more. */
const MAX_LABELS = 127;

const withoutRoot = (host: string): string => host.replace(/\.$/, "");

/** The patterns of an `allowed_domains` setting, with their domains as a URL would have them. */
function patternsOf(setting: string): Set<string> {
  const patterns = setting.split(",").flatMap((written) => {
    const pattern = written.trim();
    if (pattern === "*") return [pattern];
    const domain = withoutRoot(domainToASCII(pattern.replace(/^\*\./, "")));
    if (domain === "" || domain.includes("*")) return [];
    return [pattern.startsWith("*.") ? `*.${domain}` : domain];
  });
  return new Set(patterns);
}

/** `name` is a host, or another pattern. */
function matches(patterns: ReadonlySet<string>, name: string): boolean {
  const labels = name.split(".").slice(-MAX_LABELS);
  return (
    patterns.has("*") || patterns.has(name) || labels.some((_, at) => patterns.has(`*.${labels.slice(at).join(".")}`))
  );
}

/** `setting` is an `allowed_domains` setting, and `host` a URL's `hostname`. An empty setting allows nothing. */
export function isDomainAllowed(setting: string, host: string): boolean {
  return matches(patternsOf(setting), withoutRoot(host));
}

/** Whether `setting` allows every host that `other` does. */
export function coversDomains(setting: string, other: string): boolean {
  const patterns = patternsOf(setting);
  return [...patternsOf(other)].every((pattern) => matches(patterns, pattern));
}
