import { type DeclaredCapabilities, type HarnessOutline, outlineHarness, PROGRAM } from "../contract.ts";

const unsupported = (explanation: string): DeclaredCapabilities["skills"] => ({ level: "unsupported", explanation });

export function programHarness(): HarnessOutline {
  return outlineHarness({
    id: PROGRAM,
    displayName: "Your own program",
    description:
      "Code that a team has already written, on any SDK and in any language. It runs unchanged in a sandbox, and " +
      "its model calls, tools and requests pass through the engine.",
    version: "1.0.0",
    capabilities: {
      "stream.text": { level: "native", explanation: "What the program prints reaches the client as it prints it." },
      "stream.reasoning": unsupported("A program's model calls are its own, and only what it prints is shown."),
      skills: unsupported("A program writes its own prompts."),
    },
  });
}
