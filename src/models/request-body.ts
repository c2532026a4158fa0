import { largeJson } from "../common/large-json.ts";
import type { ProviderRequest, WireFormat } from "./provider.ts";

/** A request as JSON. Its tools are JSON already, and providers refuse an empty list of them. */
export async function requestBody(format: WireFormat, request: ProviderRequest): Promise<string | Buffer> {
  const { body, tools } = format.encode(request);
  const opening = tools.length > 0 ? `{"tools":[${tools.join()}],` : "{";
  const hasFiles = request.messages.some((message) => message.role === "user" && message.attachments);
  if (!hasFiles) return opening + JSON.stringify(body).slice(1);
  const [first, ...rest] = (await largeJson(body)) as [Buffer, ...Buffer[]];
  return Buffer.concat([Buffer.from(opening), first.subarray(1), ...rest]);
}
