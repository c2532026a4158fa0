import { Anchor, TagsInput, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { count } from "../../../ui/format.ts";
import { withKey } from "../draft.ts";
import { BuiltinTools } from "../fields/builtin-tools.tsx";
import { McpTools } from "../fields/mcp-tools.tsx";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";
import type { Steps } from "../use-steps.ts";

export function ToolsStep({ steps }: { steps: Steps }): ReactNode {
  const {
    draft: { builtin_tools, features },
    change,
  } = useEditor();
  const workflows = builtin_tools?.workflows;
  return (
    <>
      <McpTools />
      <BuiltinTools />
      <Section
        title="Workflows"
        description="CAIPE workflows that the agent may start."
        field="builtin_tools.workflows"
      >
        <TagsInput
          aria-label="Workflow IDs"
          placeholder="Type an ID and press Enter"
          value={Array.isArray(workflows) ? workflows.map(String) : []}
          onChange={(ids) =>
            change({ builtin_tools: withKey(builtin_tools, "workflows", ids.length > 0 ? ids : undefined) })
          }
        />
      </Section>
      <Section
        title="Middleware"
        description="Retries, limits and redaction around each call."
        field="features.middleware"
      >
        <Text size="sm">
          {features?.middleware.length ? count(features.middleware.length, "step") : "The default steps"} of middleware.{" "}
          <Anchor
            component="button"
            type="button"
            onClick={() => steps.reveal({ step_id: "advanced", field_path: "features.middleware" })}
          >
            Change it under Advanced
          </Anchor>
        </Text>
      </Section>
    </>
  );
}
