// A user's connections to MCP servers, as clients see them. None of it holds a token.
import { z } from "zod";

export const connectionViewSchema = z.object({
  server_id: z.string(),
  server_name: z.string(),
  host: z.string().describe("The only host that its tokens go to."),
  issuer: z.string(),
  scopes: z.array(z.string()).describe("What the engine asked for."),
  status: z
    .enum(["connected", "expired", "unavailable"])
    .describe("`expired`: the next turn asks again. `unavailable`: the server has been deleted, disabled or moved."),
  connected_at: z.string(),
  agents: z.array(z.object({ id: z.string(), name: z.string(), allowed_at: z.string() })),
});

export const connectSchema = z.union(
  [
    z.strictObject({ run_id: z.string().describe("A run of yours that has paused for a connection.") }),
    z.strictObject({ server_id: z.string().describe("Connects ahead of any turn, and allows no agent.") }),
  ],
  "Give either run_id or server_id",
);

const parameter = z.string().max(8192);

export const callbackSchema = z.object({
  state: parameter,
  code: parameter.optional(),
  iss: parameter.optional(),
  error: parameter.optional(),
});

export const connectOutcomeSchema = z.object({
  server_id: z.string(),
  authorization_url: z.string().optional().describe("Where the user must consent. Absent once they are connected."),
  turn: z
    .object({
      agent_id: z.string(),
      conversation_id: z.string(),
      run_id: z.string().optional().describe("The run that carries it on."),
      error: z.string().optional().describe("Why it did not go on."),
    })
    .optional()
    .describe("The turn that had paused for it."),
});

export const revocationSchema = z.object({
  revoked_at_issuer: z.boolean().describe("Whether the authorization server has ended the grant too."),
});

export type ConnectionView = z.output<typeof connectionViewSchema>;
export type Connect = z.output<typeof connectSchema>;
export type Callback = z.output<typeof callbackSchema>;
export type ConnectOutcome = z.output<typeof connectOutcomeSchema>;
export type Revocation = z.output<typeof revocationSchema>;
