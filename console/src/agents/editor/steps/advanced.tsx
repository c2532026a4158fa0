import type { ReactNode } from "react";
import type { Descriptor } from "../../../api.ts";
import { CodeBlock } from "../../../markdown/code-block.tsx";
import { Facts } from "../../../ui/facts.tsx";
import { asJson, count } from "../../../ui/format.ts";
import { useCatalog } from "../../../ui/lookups.ts";
import { ApprovalRules } from "../fields/approval-rules.tsx";
import { Approvers } from "../fields/approvers.tsx";
import { ClientTools } from "../fields/client-tools.tsx";
import { HarnessOptions } from "../fields/harness-options.tsx";
import { Limits } from "../fields/limits.tsx";
import { MemoryPolicy } from "../fields/memory-policy.tsx";
import { Middleware } from "../fields/middleware.tsx";
import { Notify } from "../fields/notify.tsx";
import { Overrides } from "../fields/overridable.tsx";
import { RequiredCases } from "../fields/required-cases.tsx";
import { Subagents } from "../fields/subagents.tsx";
import { Triggers } from "../fields/triggers.tsx";
import { Workspace } from "../fields/workspace.tsx";
import { fieldLabel } from "../labels.ts";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

const SET_ELSEWHERE = ["prompt_variables", "datasource_ids", "rag_collection_ids", "backend"] as const;

function Guarantees({ capabilities }: Descriptor): ReactNode {
  const { backend } = useEditor().draft;
  const seconds = backend?.config?.checkpoint_ttl;
  const facts = {
    Durability: capabilities["thread.durable_commit"].explanation,
    Strategy: capabilities["session.multi_turn"].explanation,
    Restore: capabilities["thread.eviction_restore"].explanation,
    Retention: seconds ? `A conversation expires after ${count(seconds, "second")}.` : "As the operator has set it.",
    Tracing: capabilities["observability.tracing"].explanation,
  };
  return (
    <Section title="Persistence and tracing" description="These follow from the harness and the engine's settings.">
      <Facts facts={facts} />
    </Section>
  );
}

export function AdvancedStep(): ReactNode {
  const { draft } = useEditor();
  const descriptor = useCatalog().data?.harnesses.find(({ id }) => id === draft.harness.id);
  return (
    <>
      <ApprovalRules />
      <Approvers />
      <Notify />
      <Triggers />
      <Subagents />
      <Middleware />
      <MemoryPolicy />
      <Workspace />
      <Limits />
      <Overrides />
      <ClientTools />
      <RequiredCases />
      <HarnessOptions descriptor={descriptor} />
      {descriptor && <Guarantees {...descriptor} />}
      {SET_ELSEWHERE.filter((field) => draft[field]).map((field) => (
        <Section
          key={field}
          title={fieldLabel(field)}
          description="Set through the API, and saved as it is."
          field={field}
        >
          <CodeBlock language="json" code={asJson(draft[field])} />
        </Section>
      ))}
    </>
  );
}
