// What the package offers to the author of a harness.
export type { CapabilityKey, CapabilityLevel } from "./harnesses/capabilities.ts";
export * from "./harnesses/contract.ts";
