import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/** Says how to get an optional package, unless it is installed. It does not load the package. */
export function missingPackage(name: string): string | undefined {
  try {
    require.resolve(name);
    return undefined;
  } catch {
    return `${name} is not installed. Run: npm install ${name}`;
  }
}
