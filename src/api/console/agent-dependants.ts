import type { AgentDependants } from "../../services/agents/dependants.ts";
import { dependantsSchema, dependencySchema } from "../../services/agents/schemas.ts";
import { type App, success } from "../app.ts";
import { answers } from "../responses.ts";

export function agentDependantRoutes(app: App, dependants: AgentDependants): void {
  app.get(
    "/api/dynamic-agents/dependants",
    {
      schema: {
        summary: "The agents that use an MCP server, a skill, a model or a subagent",
        querystring: dependencySchema,
        response: answers(dependantsSchema),
      },
    },
    async ({ query, caller }) => success(await dependants.of(caller, query)),
  );
}
