import { z } from "zod";
import { defineHarness, type Harness } from "../contract.ts";

export const agentCoreProfileSchema = z.object({
  arn: z.string().regex(/^arn:[^:]+:bedrock-agentcore:[^:]+:\d+:(harness|runtime)\/.+$/, "Expected an AgentCore ARN"),
  qualifier: z.string().min(1).default("DEFAULT"),
  region: z.string().min(1).optional(),
  display_name: z.string().max(128).optional(),
  description: z.string().max(2000).optional(),
});

export interface AgentCoreSettings {
  profiles: Record<string, z.output<typeof agentCoreProfileSchema>>;
  endpoint?: string;
}

export function agentCoreHarness({ profiles }: AgentCoreSettings): Harness {
  const takesOnlyText = { level: "unsupported", explanation: "AgentCore's messages hold only text." } as const;
  return defineHarness({
    id: "agentcore",
    displayName: "Amazon Bedrock AgentCore",
    description: "A harness or runtime that AWS hosts, with its own model.",
    version: "1.0.0",
    packages: ["@aws-sdk/client-bedrock-agentcore"],
    providers: [],
    providerManaged: true,
    profiles,
    capabilities: {
      "stream.text": { level: "native" },
      "stream.reasoning": { level: "native" },
      "stream.usage": { level: "native" },
      "input.images": takesOnlyText,
      "input.documents": takesOnlyText,
      "middleware.portable": { level: "unsupported", explanation: "Its model calls do not pass through the engine." },
    },
    health: () => Promise.reject(new Error("This harness has no driver")),
    drive: () => Promise.reject(new Error("This harness has no driver")),
  });
}
