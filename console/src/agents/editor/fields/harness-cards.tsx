import { Alert, Group, NativeSelect, Radio, Stack, Text } from "@mantine/core";
import { type ReactNode, useId, useState } from "react";
import type { Descriptor } from "../../../api.ts";
import { useCatalog } from "../../../ui/lookups.ts";
import { Loaded } from "../../../ui/states.tsx";
import { Status } from "../../../ui/status.tsx";
import { Section } from "../section.tsx";
import { SwitchDialog } from "../switch-dialog.tsx";
import { useEditor } from "../use-editor.ts";
import type { Steps } from "../use-steps.ts";
import { ConversationPolicy } from "./conversation-policy.tsx";

const PLACEMENTS: Record<string, string> = {
  in_process: "Runs in the engine",
  provider_managed: "Runs at its provider",
};
const BESIDE_THE_POLICY = ["unconfirmed", "pinned_conversations_affected"];
const FEATURES = [
  ["tool.mcp", "tools"],
  ["interrupt.tool_approval", "approvals"],
  ["subagents", "subagents"],
  ["memory.semantic", "memory"],
  ["middleware.portable", "middleware"],
  ["input.images", "images"],
] as const;

function featureSummary({ capabilities }: Descriptor): string {
  const lacking = FEATURES.filter(([key]) => !["native", "emulated"].includes(capabilities[key].level));
  const names = (features: readonly (typeof FEATURES)[number][]): string => features.map(([, name]) => name).join(", ");
  return lacking.length > 0 ? `lacks ${names(lacking)}` : `has ${names(FEATURES)}`;
}

/** One that is unhealthy may well recover, so it can be picked, with a warning. */
const isUsable = ({ certification, availability }: Descriptor): boolean =>
  certification !== "blocked" && (availability === "available" || availability === "unhealthy");

/** Native comes first, since the other cards compare themselves with it. Those that cannot be picked come last. */
function rank(harness: Descriptor): number {
  if (!isUsable(harness)) return 2;
  return harness.id === "native" ? 0 : 1;
}

function Card({ harness }: { harness: Descriptor }): ReactNode {
  const { id, display_name, description, availability, certification, execution_mode, operator_action } = harness;
  const details = useId();
  return (
    <div className="panel choice">
      <Radio value={id} label={display_name} fw={600} disabled={!isUsable(harness)} aria-describedby={details} />
      <Stack id={details} gap={6} mt={6}>
        <Group gap={6}>
          <Status is={availability} />
          <Status is={certification} />
        </Group>
        <Text size="xs">{description}</Text>
        <Text size="xs" c="dimmed">
          {PLACEMENTS[execution_mode] ?? `Runs in a ${execution_mode.replace("_", " ")}`}; {featureSummary(harness)}.
        </Text>
        {operator_action && (
          <Text size="xs" fw={600}>
            For an operator: {operator_action}
          </Text>
        )}
      </Stack>
    </div>
  );
}

function Profile({ profiles }: Descriptor): ReactNode {
  const {
    draft: { harness },
    change,
  } = useEditor();
  const names = new Map(profiles.map(({ id, display_name }) => [id, display_name]));
  if (harness.profile_id && !names.has(harness.profile_id))
    names.set(harness.profile_id, `${harness.profile_id} (unknown)`);
  if (names.size < 2) return null;
  return (
    <div data-field="harness.profile_id" className="inputs">
      <NativeSelect
        label="Profile"
        data={[{ value: "", label: "The default" }, ...[...names].map(([value, label]) => ({ value, label }))]}
        value={harness.profile_id ?? ""}
        onChange={({ target }) => change({ harness: { ...harness, profile_id: target.value || undefined } })}
      />
    </div>
  );
}

export function HarnessCards({ steps }: { steps: Steps }): ReactNode {
  const { draft, isMoved } = useEditor();
  const catalog = useCatalog();
  const [candidate, setCandidate] = useState<Descriptor>();
  const find = (id: string): Descriptor | undefined => catalog.data?.harnesses.find((harness) => harness.id === id);
  const current = find(draft.harness.id);
  return (
    <Section
      title="Harness"
      description="What runs the agent's loop. Each card says what it adds and costs."
      field="harness"
      shows={({ step_id, code }) => step_id === "basic" && !BESIDE_THE_POLICY.includes(code)}
    >
      {!catalog.data && <Text size="sm">Selected: {draft.harness.id}</Text>}
      {catalog.data && !current && (
        <Alert color="red" title="Unknown harness" role="note">
          This engine has no harness called “{draft.harness.id}”. The agent can be saved once you move it to another.
        </Alert>
      )}
      <Loaded query={catalog} compact>
        {({ harnesses }) => (
          <Radio.Group aria-label="Harness" value={draft.harness.id} onChange={(id) => setCandidate(find(id))}>
            <div className="choices">
              {harnesses
                // A program is left on its own step, since the agent then needs a prompt.
                .filter(({ id }) => !draft.program || id === "program")
                .toSorted((one, other) => rank(one) - rank(other))
                .map((harness) => (
                  <Card key={harness.id} harness={harness} />
                ))}
            </div>
          </Radio.Group>
        )}
      </Loaded>
      {current && <Profile {...current} />}
      {isMoved && <ConversationPolicy />}
      {candidate && <SwitchDialog harness={candidate} steps={steps} onClose={() => setCandidate(undefined)} />}
    </Section>
  );
}
