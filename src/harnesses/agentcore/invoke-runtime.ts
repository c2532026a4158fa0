// InvokeAgentRuntime: the operator's own agent takes a prompt and answers with text, as one JSON value or as events.
import type { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { InvokeAgentRuntimeCommand } from "@aws-sdk/client-bedrock-agentcore";
import { createParser } from "eventsource-parser";
import type { DeltaSink, JsonObject, Turn } from "../contract.ts";
import type { Target } from "./driver.ts";

/** Undefined for a value that holds no text, such as an event about the agent's own tools. */
function textOf(value: unknown): string | undefined {
  if (typeof value !== "object" || value === null) return String(value ?? "");
  const { error, result, response, text, data } = value as JsonObject;
  if (error) throw new Error(`The runtime failed: ${JSON.stringify(error)}`);
  return [result, response, text, data].find((field) => typeof field === "string");
}

/** AWS's runtime libraries write each event as JSON. Other servers write the bare text. */
function eventText(data: string): string | undefined {
  if (!/^["{]/.test(data)) return data;
  let value: unknown;
  try {
    value = JSON.parse(data);
  } catch {
    return data;
  }
  return textOf(value);
}

async function readEvents(body: Readable, sink: DeltaSink): Promise<void> {
  const parser = createParser({
    onEvent({ event, data }) {
      if (event === "error") throw new Error(`The runtime failed: ${data}`);
      sink.text(eventText(data) ?? "");
    },
  });
  for await (const part of body.setEncoding("utf8")) parser.feed(part);
}

export async function invokeRuntime({ client, arn, qualifier }: Target, turn: Turn): Promise<void> {
  const { prompt, system, agentId, conversationId } = turn;
  const payload = { prompt, system_prompt: system, agent_id: agentId, conversation_id: conversationId };
  const command = new InvokeAgentRuntimeCommand({
    agentRuntimeArn: arn,
    qualifier,
    runtimeSessionId: `harness-session-${turn.sessionId}`,
    contentType: "application/json",
    accept: "text/event-stream",
    payload: Buffer.from(JSON.stringify(payload)),
  });
  await turn.reportModel(async (sink) => {
    const { contentType, response } = await client.send(command, { abortSignal: turn.signal });
    if (contentType?.startsWith("text/event-stream")) await readEvents(response as Readable, sink);
    else {
      const text = textOf(await json(response as Readable));
      if (text === undefined) throw new Error("The runtime's answer has no `result` or `response` that is text");
      sink.text(text);
    }
    return {};
  });
}
