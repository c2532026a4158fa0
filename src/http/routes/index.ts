import type { Engine } from "../../engine.ts";
import type { App } from "../app.ts";
import { chatRoutes } from "./chat.ts";
import { fileRoutes } from "./files.ts";
import { healthRoutes } from "./health.ts";
import { invokeRoutes } from "./invoke.ts";
import { mcpProbeRoutes } from "./mcp-probe.ts";
import { runRoutes } from "./runs.ts";
import { sessionRoutes } from "./sessions.ts";

export const ROUTES: ((app: App, engine: Engine) => void | Promise<void>)[] = [
  healthRoutes,
  chatRoutes,
  invokeRoutes,
  runRoutes,
  sessionRoutes,
  mcpProbeRoutes,
  fileRoutes,
];
