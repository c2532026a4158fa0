// What an MCP server can need from a person: their account, or the values of a form. Both pause the turn as a form.
import type { Incarnation } from "./incarnation.ts";
import type { JsonObject } from "./messages.ts";

/** What a server said as it refused a request for want of a token. */
export interface Challenge {
  metadataUrl?: string;
  scope?: string;
  /** The token was good, but does not allow enough. */
  needsMoreScope?: boolean;
}

export interface Named extends Incarnation {
  name: string;
}

export interface ConnectionRequest {
  server: Named;
  /** Of the server's endpoint. Whoever registers a server chooses its name, so people are shown this too. */
  host: string;
  /** The agent that would call the server, and those above it, which get its results. */
  agents: Named[];
  /** The account is connected already, and only the agents are not yet allowed. */
  isConnected: boolean;
  challenge: Challenge;
}

export interface ServerForm {
  prompt: string;
  fields: JsonObject[];
  /** What the values must fit. */
  schema: JsonObject;
  /** Given back to the tool with the reply. */
  state: unknown;
}

export interface FormReply extends Pick<ServerForm, "state"> {
  /** Absent if the form was dismissed. */
  values?: JsonObject;
}

/** A tool that `asks` rejects with this to pause its call. For a `connection`, the server has not acted on the call. */
export class InputNeeded extends Error {
  constructor(
    readonly need: { connection: ConnectionRequest; form?: undefined } | { form: ServerForm; connection?: undefined },
  ) {
    super("The call needs a person's input");
  }
}
