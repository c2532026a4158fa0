import { realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describeDesk } from "./desk.ts";
import { findPythonSdks } from "./environments.mjs";

const ENVIRONMENT = realpathSync(findPythonSdks());
const SOURCES = fileURLToPath(new URL("python", import.meta.url));

const python = (file) => ({ command: `${ENVIRONMENT}/bin/python ${SOURCES}/${file}`, paths: [ENVIRONMENT, SOURCES] });

describeDesk("LangGraph", {
  ...python("on_langgraph.py"),
  formats: ["chat-completions", "anthropic-messages"],
  remembers: true,
  impatient: ["http"],
});

describeDesk("OpenAI Agents in Python", {
  ...python("on_openai_agents.py"),
  formats: ["openai-responses", "anthropic-messages"],
  remembers: true,
  impatient: ["mcp", "http"],
});

describeDesk("Strands in Python", {
  ...python("on_strands.py"),
  formats: ["anthropic-messages", "openai-responses"],
});

describeDesk("Pydantic AI", {
  ...python("on_pydantic_ai.py"),
  formats: ["openai-responses", "gemini"],
});
