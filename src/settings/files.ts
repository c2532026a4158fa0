import { z } from "zod";
import { integer } from "./fields.ts";

export const fileSettings = {
  DEFAULT_RUNTIME_BACKEND: z
    .enum(["store", "state", "sandbox"])
    .default("store")
    .describe("`backend.type` of an agent that sets none."),
  DEFAULT_FS_TTL_SECONDS: integer(0)
    .default(0)
    .describe(
      "How long a file lasts after an agent last wrote it, unless the agent says otherwise. 0 is until it, or its conversation, is deleted.",
    ),
  MAX_FS_TTL_SECONDS: integer(0).default(0).describe("The longest that any agent may keep a file. 0 is no cap."),
  HARNESS_ENGINE_MAX_FILE_BYTES: integer(1024, 256 * 1024 * 1024)
    .default(64 * 1024 * 1024)
    .describe("The largest file."),
  HARNESS_ENGINE_MAX_BYTES_IN_FLIGHT: integer(1024 * 1024)
    .default(192 * 1024 * 1024)
    .describe(
      "Files, tool results and attachments that a replica works on at once, and as much again of request bodies. One caller gets a third. More wait. Allow five times their sum in memory.",
    ),
  HARNESS_ENGINE_MAX_FORK_BYTES: integer(1024)
    .default(1024 * 1024 * 1024)
    .describe("The history, attachments and files that one fork may copy."),
  HARNESS_ENGINE_MAX_FILES: integer(1).default(10_000).describe("Files in one namespace."),
};
