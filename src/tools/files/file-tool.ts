// What the file tools share.
import type { z } from "zod";
import type { Reserve } from "../../common/byte-budget.ts";
import { EngineError } from "../../common/errors.ts";
import { type Pace, pacer } from "../../common/pace.ts";
import type { Agent } from "../../domain/agent.ts";
import { reserveFor, type Tool } from "../../domain/tool.ts";
import type { FileContent } from "../../files/files.ts";
import { MissingPieceError } from "../../store/pieces.ts";
import { hasTool } from "../builtin/standard.ts";
import { defineTool, type ToolDefinition } from "../define.ts";
import { absolutePath, type OpenFile, type Workspace, type WorkspaceOf } from "./workspace.ts";

/** Well below the size at which a result is itself put in a file. */
export const PAGE_CHARACTERS = 60_000;
const MAX_ATTEMPTS = 3;

export interface FileCall {
  workspace: Workspace;
  agent: Agent;
  pace: Pace;
  reserve: Reserve;
}

interface FileToolDefinition<Shape extends z.ZodRawShape> extends Omit<ToolDefinition<Shape>, "run"> {
  run(args: z.output<z.ZodObject<Shape>>, call: FileCall): Promise<string>;
}

export type FileTool = (workspaceOf: WorkspaceOf) => Tool;

/** Reading starts again if the file is replaced meanwhile, so that no answer mixes two versions. */
async function onOneVersion(work: () => Promise<string>): Promise<string> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof MissingPieceError)) throw error;
    }
  }
  return refuse("A file kept changing while it was read. Try again.");
}

/** A refusal is the tool's answer. It has the prefix that clients show as an ordinary result. */
export function fileTool<Shape extends z.ZodRawShape>({ run, ...definition }: FileToolDefinition<Shape>): FileTool {
  return (workspaceOf) =>
    defineTool({
      ...definition,
      contained: true,
      run(args, context) {
        const { scope, signal } = context;
        const call = {
          workspace: workspaceOf(scope),
          agent: scope.agent,
          pace: pacer(signal),
          reserve: reserveFor(context),
        };
        return onOneVersion(() => run(args, call)).then(copyOf, (error: unknown) => {
          if (error instanceof EngineError) return { text: `Error: ${error.message}`, isError: true };
          throw error;
        });
      },
    });
}

/** A slice of a text keeps all of that text in memory, and a result stays for as long as the transcript does. */
export const copyOf = (text: string): string => Buffer.from(text).toString();

export function refuse(reason: string): never {
  throw new EngineError(422, reason);
}

/** Tells the model how to look into a long file, with the tools that it has. Empty if it has none for that. */
export function readingAdvice(agent: Agent): string {
  const [canSearch, canRead] = [hasTool(agent, "grep"), hasTool(agent, "read_file")];
  if (canSearch) return canRead ? "Search it with grep, or page through it with read_file." : "Search it with grep.";
  return canRead ? "Page through it with read_file." : "";
}

const refuseMissing = (path: string): never => refuse(`File '${path}' not found`);
const refuseBinary = (path: string, size: number): never =>
  refuse(`'${path}' is a binary file of ${size} bytes. Only a shell command can use it`);

/** Loads all of a text file. */
export async function requireFile({ workspace, reserve }: FileCall, path: string): Promise<OpenFile> {
  const file = (await workspace.read(absolutePath(path), reserve)) ?? refuseMissing(path);
  return file.bytes ? refuseBinary(path, file.bytes.length) : file;
}

/** Opens a text file, to be read a piece at a time. */
export async function requireContent({ workspace, reserve }: FileCall, path: string): Promise<FileContent> {
  const file = (await workspace.open(absolutePath(path), reserve)) ?? refuseMissing(path);
  return file.isBinary ? refuseBinary(path, file.size) : file;
}

/** Collects the rows of a result, up to a page of them. */
export class Page {
  readonly #rows: string[] = [];
  #size = 0;

  get isFull(): boolean {
    return this.#size > PAGE_CHARACTERS;
  }

  add(row: string): void {
    this.#size += row.length + 1;
    if (!this.isFull) this.#rows.push(row);
  }

  text(ifEmpty: string): string {
    const rows = this.isFull ? [...this.#rows, "[There is more. Narrow the path or the pattern.]"] : this.#rows;
    return rows.join("\n") || ifEmpty;
  }
}
