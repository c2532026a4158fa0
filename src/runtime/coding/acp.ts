// The engine as a client of the Agent Client Protocol. It offers no files and no terminal: the program has its own.
import { Duplex } from "node:stream";
import type {
  AgentCapabilities,
  ClientConnection,
  ContentBlock,
  CreateElicitationRequest,
  CreateElicitationResponse,
  NewSessionResponse,
  SessionUpdate,
  StopReason,
} from "@agentclientprotocol/sdk";
import { VERSION } from "../../common/version.ts";
import { WORKSPACE } from "../../harnesses/coding/descriptor.ts";
import { MCP_PATH } from "../../sandboxes/protocol.ts";
import { MCP_NAME } from "../programs/mcp-wire.ts";

const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;
/** A session with a title does not spend a model call on finding one. */
const TITLE = "Harness Engine";

export interface SessionRequest {
  /** The session to go on with. */
  id?: string;
  prompt: string;
  mode?: string;
  meta?: Record<string, unknown>;
}

export interface Listener {
  onUpdate(update: SessionUpdate): void;
  /** Absent if the program may not ask its user anything. */
  onQuestion?(request: CreateElicitationRequest, signal: AbortSignal): Promise<CreateElicitationResponse>;
}

export class AcpClient {
  private constructor(
    private readonly connection: ClientConnection,
    readonly capabilities: AgentCapabilities,
    private readonly address: string,
  ) {}

  /** `address` is that of the program's wires. */
  static async connect(stream: Duplex, address: string, { onUpdate, onQuestion }: Listener): Promise<AcpClient> {
    const { client, ndJsonStream, PROTOCOL_VERSION } = await import("@agentclientprotocol/sdk");
    const { writable, readable } = Duplex.toWeb(stream);
    const connection = client({ name: "harness-engine" })
      .onNotification("session/update", ({ params }) => onUpdate(params.update))
      .onRequest("elicitation/create", ({ params, signal }) => onQuestion?.(params, signal) ?? { action: "decline" })
      // Whatever needed an approval had it before the program saw the call.
      .onRequest("session/request_permission", ({ params }) => {
        const optionId = params.options.find(({ kind }) => kind === "allow_once")?.optionId;
        return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
      })
      .connect(ndJsonStream(writable, readable as ReadableStream, { maxMessageBytes: MAX_MESSAGE_BYTES }));
    const { agentCapabilities = {} } = await connection.agent.request("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientInfo: { name: "harness-engine", version: VERSION },
      clientCapabilities: { ...(onQuestion && { elicitation: { form: {} } }), _meta: { terminal_output: true } },
    });
    return new AcpClient(connection, agentCapabilities, address);
  }

  /** Resolves to the session's id. */
  async open({ id, prompt, mode, meta }: SessionRequest): Promise<string> {
    const { agent } = this.connection;
    const { sessionCapabilities: can = {}, mcpCapabilities } = this.capabilities;
    const server = { type: "http" as const, name: MCP_NAME, url: this.address + MCP_PATH, headers: [] };
    const systemPrompt = { mode: "append" as const, content: [{ type: "text" as const, text: prompt }] };
    const request = {
      cwd: WORKSPACE,
      mcpServers: mcpCapabilities?.http ? [server] : [],
      ...(prompt && can.systemPrompt && { systemPrompt }),
      _meta: meta,
    };
    const sessionId = id ?? (await agent.request<NewSessionResponse>("session/new", request)).sessionId;
    if (id) await agent.request(can.resume ? "session/resume" : "session/load", { ...request, sessionId });
    else if (can.title) await agent.request("session/set_title", { sessionId, title: TITLE }).catch(() => {});
    if (mode) await agent.request("session/set_mode", { sessionId, modeId: mode });
    return sessionId;
  }

  async prompt(sessionId: string, prompt: ContentBlock[]): Promise<StopReason> {
    return (await this.connection.agent.request("session/prompt", { sessionId, prompt })).stopReason;
  }

  cancel(sessionId: string): Promise<void> {
    return this.connection.agent.notify("session/cancel", { sessionId });
  }
}
