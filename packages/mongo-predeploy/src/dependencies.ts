// For the modules that an `up` with nothing to do loads. Node scans a CommonJS package for its exports before it
// lets `import` have it, which `require` spares: about a twentieth of that whole run.
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

export const { BSON, MongoClient, MongoNetworkError, MongoServerError, ReadConcern }: typeof import("mongodb") =
  require("mongodb");
export const { getNodeValue, parseTree, printParseErrorCode }: typeof import("jsonc-parser") = require("jsonc-parser");
