// Which folder may import which, types included. docs/architecture.md says what each holds.

/** From the top. A folder imports only from those after it. */
const FLOORS = [
  "cli",
  "conformance",
  "(engine|engine-[a-z]+|service|index)\\.ts",
  "client",
  "compat",
  "api",
  "services",
  "observability",
  "evaluation",
  "triggers",
  "cluster",
  "runtime",
  "agents",
  "tools",
  "attachments",
  "sandboxes",
  "harnesses",
  "spend",
  "models",
  "memory",
  "files",
  "notifications",
  "journal",
  "access",
  "store",
  "network",
  "settings",
  "domain",
  "common",
];

const inSource = (...floors) => `^src/(${floors.join("|")})(/|$)`;
const DRIVER = "^src/store/(mongodb|sqlite)/";
const TOOL = "^packages/mongo-predeploy/";

const rule = (name, comment, from, to) => ({ name, comment, severity: "error", from, to });

module.exports = {
  forbidden: [
    ...FLOORS.slice(1).map((floor, above) =>
      rule(
        "floors",
        "A folder imports only from the floors below it",
        { path: inSource(floor) },
        { path: inSource(...FLOORS.slice(0, above + 1)) },
      ),
    ),
    rule("known-floor", "Every folder has a place in FLOORS", {}, { path: "^src/", pathNot: inSource(...FLOORS) }),
    rule(
      "pure-domain",
      "The domain does no I/O",
      { path: inSource("domain") },
      { dependencyTypes: ["core"], pathNot: "^(node:)?net$" },
    ),
    rule(
      "browser-client",
      "The client runs in browsers, and takes only types from the server, through its types.ts",
      { path: inSource("client"), pathNot: "^src/client/types\\.ts$" },
      {
        pathNot: ["^src/client/", "^src/common/exact-json\\.ts$", "^src/domain/event-fold\\.ts$", "eventsource-parser"],
      },
    ),
    rule(
      "adapter",
      "An adapter imports only the harness contract, its own folder and packages",
      { path: "^src/harnesses/([^/]+)/" },
      { path: "^src/", pathNot: "^src/harnesses/($1/|contract\\.ts$)" },
    ),
    rule(
      "database",
      "Only the store's drivers know which database is in use",
      { path: "^src/", pathNot: [DRIVER, "^src/store/open-store\\.ts$"] },
      { path: [DRIVER, "(^|node_modules/)(mongodb|bson|@photostructure/sqlite|(node:)?sqlite)(/|$)"] },
    ),
    rule(
      "uses-predeploy",
      "Only the store and the command line use mongo-predeploy",
      { path: "^src/", pathNot: inSource("store", "cli") },
      { path: [TOOL, "^#mongo-predeploy"] },
    ),
    rule(
      "predeploy",
      "mongo-predeploy imports nothing of the engine",
      { path: TOOL },
      { path: "^(src/|#|harness-engine)" },
    ),
  ],
  options: {
    // TypeScript 7 has no JavaScript API to parse with.
    parser: "swc",
    doNotFollow: { path: "node_modules|/dist/" },
    exclude: { path: "\\.test\\.ts$" },
  },
};
