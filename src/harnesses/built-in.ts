import { awsCredentials } from "../common/aws.ts";
import type { Settings } from "../settings/settings.ts";
import { agentCoreHarness } from "./agentcore/harness.ts";
import { claudeHarness } from "./claude/harness.ts";
import type { Harness } from "./contract.ts";
import { deepAgentsHarness } from "./deepagents/harness.ts";
import { openAiAgentsHarness } from "./openai-agents/harness.ts";
import { strandsHarness } from "./strands/harness.ts";

/** None of these has loaded its SDK yet. */
export function builtInHarnesses(settings: Settings): Harness[] {
  return [
    deepAgentsHarness(),
    strandsHarness(),
    openAiAgentsHarness(),
    claudeHarness({
      profiles: settings.HARNESS_ENGINE_CLAUDE_SDK_PROFILES_JSON,
      warmChildren: settings.HARNESS_ENGINE_CLAUDE_SDK_WARM_CHILDREN,
    }),
    agentCoreHarness({
      profiles: settings.HARNESS_ENGINE_AGENTCORE_RUNTIMES_JSON,
      endpoint: settings.HARNESS_ENGINE_AGENTCORE_ENDPOINT_URL,
      credentials: awsCredentials(settings),
    }),
  ];
}
