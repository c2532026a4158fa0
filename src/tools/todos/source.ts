// The list needs no storage of its own: the model and clients both read it from the latest call.
import { z } from "zod";
import { NO_TOOLS, type ToolSet, type ToolSource } from "../../domain/tool.ts";
import { hasTool } from "../builtin/standard.ts";
import { defineTool } from "../define.ts";

const writeTodos = defineTool({
  name: "write_todos",
  description:
    "Replaces your to-do list, which the user sees. Use it for work of three or more steps, and update it as each " +
    "step starts and ends.",
  parameters: {
    todos: z.array(z.object({ content: z.string(), status: z.enum(["pending", "in_progress", "completed"]) })),
  },
  repeatable: true,
  contained: true,
  run({ todos }) {
    const completed = todos.filter(({ status }) => status === "completed");
    return `Updated todo list: ${completed.length} of ${todos.length} completed.`;
  },
});

const TODOS: ToolSet = { tools: [writeTodos] };

export const todoSource: ToolSource = ({ agent }) => (hasTool(agent, "write_todos") ? TODOS : NO_TOOLS);
