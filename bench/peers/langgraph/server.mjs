// The LangGraph server, started without its command line, which would force development mode.
import { startServer } from "@langchain/langgraph-api/server";

const { HOST, PORT, WORKERS } = process.env;
const file = `${import.meta.dirname}/graphs.mjs`;
const graphs = { plain: `${file}:plain`, tools: `${file}:tools` };

await startServer({ host: HOST, port: Number(PORT), nWorkers: Number(WORKERS), cwd: process.cwd(), graphs });
