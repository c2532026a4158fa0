// Apart from the schema, so that a command which only needs this starts without loading that.
export const DEV_DATA_DIRECTORY = ".harness-engine";
