import type { Access } from "../access/access.ts";
import type { AgentReader } from "../agents/agent-reader.ts";
import type { Attachments } from "../attachments/attachments.ts";
import type { Log } from "../common/log.ts";
import type { Journal } from "../conversations/journal.ts";
import type { Files } from "../files/files.ts";
import type { Harnesses } from "../harnesses/harnesses.ts";
import type { ModelGateway } from "../models/model.ts";
import type { Watches } from "../retention/watches.ts";
import type { Settings } from "../settings/settings.ts";
import type { Store } from "../store/store.ts";
import type { ToolSource } from "../tools/tool.ts";
import type { Observer } from "./observer.ts";
import type { PolicySource } from "./policy.ts";
import type { Predecessor } from "./predecessor.ts";
import type { RunRecords } from "./records.ts";

/** What running a turn needs of the rest of the engine. */
export interface RunServices {
  settings: Settings;
  log: Log;
  store: Store;
  journal: Journal;
  records: RunRecords;
  watches: Watches;
  files: Files;
  access: Access;
  agents: AgentReader;
  models: ModelGateway;
  attachments: Attachments;
  harnesses: Harnesses;
  observer: Observer;
  /** The service that this one replaces, if they can share a database. */
  predecessor?: Predecessor;
  /** In order. Where two tools share a name, the first counts. */
  toolSources: readonly ToolSource[];
  /** Outermost first. */
  policySources: readonly PolicySource[];
}
