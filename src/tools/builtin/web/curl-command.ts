// Reads a curl command line. It knows the options that describe one HTTP request, and refuses every other.
import { randomUUID } from "node:crypto";
import { parseArgs } from "node:util";
import { split } from "shlex";
import { messageOf } from "../../../common/errors.ts";
import { WebError, type WebRequest } from "./client.ts";

/** Each name is followed by its one-letter form, if it has one. */
const WITH_VALUE =
  "url request:X header:H data:d data-ascii data-binary data-raw data-urlencode json form:F form-string user:u " +
  "oauth2-bearer user-agent:A referer:e cookie:b range:r max-time:m connect-timeout write-out:w output:o";
const SWITCHES = "get:G head:I include:i location:L fail:f fail-with-body insecure:k";
/** They concern only what a terminal shows, or how bytes travel. */
const IGNORED = "silent:s show-error:S verbose:v no-progress-meter no-buffer:N globoff:g compressed http1.1 http2";

function declare(names: string, type: "string" | "boolean"): [string, { type: typeof type; short?: string }][] {
  return names.split(" ").map((entry) => {
    const [name = "", short] = entry.split(":");
    return [name, short ? { type, short } : { type }];
  });
}

const OPTIONS = Object.fromEntries([...declare(WITH_VALUE, "string"), ...declare(`${SWITCHES} ${IGNORED}`, "boolean")]);
/** The client sets these itself. */
const TRANSPORT_HEADERS = ["accept-encoding", "connection", "content-length", "expect", "transfer-encoding"];

export interface CurlCommand extends Omit<WebRequest, "timeoutSeconds"> {
  maxSeconds?: number;
  shows: { head: boolean; body: boolean; writeOut: string };
  /** Whether an HTTP error fails the command. */
  fails: boolean;
}

type Option = [name: string, value: string];

function refuse(reason: string): never {
  throw new WebError(reason);
}

const noFiles = (name: string): never => refuse(`--${name} cannot use a file here. Write the value in the command.`);

function readOptions(command: string): Option[] {
  let words: string[];
  try {
    words = split(command.replaceAll("\\\r\n", "\\\n"));
  } catch (error) {
    refuse(`Failed to parse command: ${messageOf(error)}`);
  }
  const args = words[0] === "curl" ? words.slice(1) : words;
  return parseArgs({ args, options: OPTIONS, strict: false, tokens: true }).tokens.flatMap((token): Option[] => {
    if (token.kind === "option-terminator") return [];
    if (token.kind === "positional") return [["url", token.value]];
    const option = Object.hasOwn(OPTIONS, token.name) ? OPTIONS[token.name] : undefined;
    if (!option) refuse(`The option ${token.rawName} is not supported. This tool only makes an HTTP request.`);
    if (option.type === "string" && token.value === undefined) refuse(`The option ${token.rawName} needs a value`);
    return [[token.name, token.value ?? ""]];
  });
}

function dataOf([name, value]: Option): string {
  if (name !== "data-urlencode") return name !== "data-raw" && value.startsWith("@") ? noFiles(name) : value;
  const equals = value.indexOf("=");
  if (equals < 0 && value.includes("@")) noFiles(name);
  return value.slice(0, equals > 0 ? equals + 1 : 0) + encodeURIComponent(value.slice(equals + 1).toWellFormed());
}

function multipart(fields: Option[]): { type: string; body: string } {
  const boundary = randomUUID();
  const parts = fields.map(([name, field]) => {
    const [, key = "", value = ""] = /^([^="\r\n]+)=(.*)$/s.exec(field) ?? refuse(`--${name} needs name=value`);
    if (name === "form" && /^[@<]/.test(value)) noFiles(name);
    return `--${boundary}\r\nContent-Disposition: form-data; name="${key}"\r\n\r\n${value}\r\n`;
  });
  return { type: `multipart/form-data; boundary=${boundary}`, body: `${parts.join("")}--${boundary}--\r\n` };
}

function contentOf(options: Option[]): { type: string; body: string } | undefined {
  const data = options.filter(([name]) => name.startsWith("data") || name === "json");
  const fields = options.filter(([name]) => name.startsWith("form"));
  if (fields.length > 0) return data.length > 0 ? refuse("--form cannot be used with --data") : multipart(fields);
  if (data.length === 0) return undefined;
  if (data.some(([name]) => name === "json")) return { type: "application/json", body: data.map(dataOf).join("") };
  return { type: "application/x-www-form-urlencoded", body: data.map(dataOf).join("&") };
}

/** The header that an option stands for, if it does. */
function headerOf([name, value]: Option): Option | undefined {
  switch (name) {
    case "user":
      return ["authorization", `Basic ${Buffer.from(value.includes(":") ? value : `${value}:`).toString("base64")}`];
    case "oauth2-bearer":
      return ["authorization", `Bearer ${value}`];
    case "cookie":
      return value.includes("=") ? [name, value] : noFiles(name);
    case "range":
      return [name, `bytes=${value}`];
    case "json":
      return ["accept", "application/json"];
    default:
      return name === "user-agent" || name === "referer" ? [name, value] : undefined;
  }
}

function headersOf(options: Option[], contentType: string | undefined): Record<string, string> {
  const headers = new Map(options.map(headerOf).filter((header) => header !== undefined));
  if (contentType) headers.set("content-type", contentType);
  const written = new Headers();
  for (const [, line] of options.filter(([name]) => name === "header")) {
    const [, name = "", value = ""] =
      /^([\w!#$%&'*+.^`|~-]+):([^\r\n\0]*)$/.exec(line) ?? refuse(`Invalid header: ${line}`);
    // It would reach a site other than the one that the agent's domains allow, on an address that they share.
    if (name.toLowerCase() === "host") refuse("The Host header cannot be set");
    written.append(name, Buffer.from(value).toString("latin1"));
  }
  for (const [name, value] of written) headers.set(name, value);
  return Object.fromEntries([...headers].filter(([name, value]) => value && !TRANSPORT_HEADERS.includes(name)));
}

/** Throws a `WebError`. */
export function parseCurl(command: string): CurlCommand {
  const options = readOptions(command);
  const last = new Map(options);
  const urls = options.filter(([name]) => name === "url");
  if (urls.length !== 1) refuse("Give exactly one URL. There is no shell here, so no pipes, redirects or variables.");
  const output = last.get("output") ?? "-";
  if (output !== "-" && output !== "/dev/null") refuse("--output cannot write a file here. Use write_file.");
  if (last.get("write-out")?.startsWith("@")) noFiles("write-out");

  const written = last.get("url") as string;
  let url = /^[a-z][a-z\d+.-]*:\/\//i.test(written) ? written : `https://${written}`;
  let content = contentOf(options);
  if (content && last.has("get")) {
    url = url.replace(/#.*/s, "");
    url += (url.includes("?") ? "&" : "?") + content.body;
    content = undefined;
  }
  const method = last.get("request")?.toUpperCase() ?? (last.has("head") ? "HEAD" : content ? "POST" : "GET");
  const isShown = output === "-";
  return {
    url,
    method,
    headers: headersOf(options, content?.type),
    body: content?.body,
    followsRedirects: last.has("location"),
    insecure: last.has("insecure"),
    maxSeconds: Number(last.get("max-time")) > 0 ? Number(last.get("max-time")) : undefined,
    shows: {
      head: isShown && (last.has("include") || last.has("head")),
      body: isShown,
      writeOut: last.get("write-out") ?? "",
    },
    fails: last.has("fail") || last.has("fail-with-body"),
  };
}
