import { z } from "zod";
import { discoveryUrl, type Issuer } from "../../access/identity/issuer.ts";
import type { Agent } from "../../domain/agent.ts";

export const OUTPUT_MODES = ["text/plain", "application/json"];

export const cardSchema = z.looseObject({ name: z.string(), description: z.string(), version: z.string() });

export function cardOf(agent: Agent, origin: string, issuer: Issuer | undefined): z.output<typeof cardSchema> {
  const { _id: id, name } = agent;
  const description = agent.description || name;
  const securitySchemes = {
    bearer: { httpAuthSecurityScheme: { scheme: "Bearer", description: "An API key, or an access token." } },
    ...(issuer && { oidc: { openIdConnectSecurityScheme: { openIdConnectUrl: discoveryUrl(issuer.id) } } }),
  };
  return {
    name,
    description,
    version: String(agent.version),
    supportedInterfaces: [{ url: `${origin}/a2a/${id}`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: false },
    securitySchemes,
    securityRequirements: Object.keys(securitySchemes).map((scheme) => ({ schemes: { [scheme]: { list: [] } } })),
    defaultInputModes: ["text/plain", "application/json", "application/pdf", "image/png", "image/jpeg"],
    defaultOutputModes: [agent.output_schema ? "application/json" : "text/plain"],
    skills: [{ id, name, description, tags: ["agent"] }],
  };
}
