import { text } from "./fields.ts";

export const caipeSettings = {
  CHECKPOINT_COLLECTION: text.default("checkpoints_conversation").describe("Where Dynamic Agents kept its history."),
  CHECKPOINT_WRITES_COLLECTION: text
    .default("checkpoint_writes_conversation")
    .describe("Where it kept that history's messages."),
  GRIDFS_BUCKET_NAME: text.default("agent_files").describe("Where it kept its files."),
};
