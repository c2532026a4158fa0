import { NativeSelect, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { binder } from "../../../ui/bind.ts";
import { useModels } from "../../../ui/lookups.ts";
import { Problem } from "../../../ui/states.tsx";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

const OTHER = "other";
const keyOf = (provider: string, id: string): string => JSON.stringify({ id, provider });

export function ModelPicker(): ReactNode {
  const {
    draft: { model, harness },
    change,
  } = useEditor();
  const models = useModels(harness.id);
  const [isTyped, setTyped] = useState(false);
  const chosen = keyOf(model.provider, model.id);

  const labels = new Map([[keyOf("", ""), "The default model"]]);
  for (const { provider, model_id, name, compatible, configured } of models.data ?? []) {
    const key = keyOf(provider, model_id);
    const note = compatible ? (configured ? "" : ", not set up") : ", incompatible";
    if (compatible || key === chosen) labels.set(key, `${name} (${provider}${note})`);
  }
  if (!labels.has(chosen)) labels.set(chosen, `${model.id || "Default"} (${model.provider})`);
  labels.set(OTHER, "Another model…");

  function choose(key: string): void {
    setTyped(key === OTHER);
    if (key !== OTHER) change({ model: JSON.parse(key) });
  }

  const bind = binder(model, (fields) => change({ model: { ...model, ...fields } }));
  return (
    <Section title="Model" description="Only those that the harness takes are offered." field="model">
      <Problem error={models.error} title="Models could not be loaded" retry={models.refetch} />
      <NativeSelect
        aria-label="Model"
        maw={440}
        data={[...labels].map(([value, label]) => ({ value, label }))}
        value={isTyped ? OTHER : chosen}
        onChange={({ target }) => choose(target.value)}
      />
      {isTyped && (
        <div className="inputs">
          <TextInput label="Provider" placeholder="openai" {...bind("provider")} />
          <TextInput label="Model ID" {...bind("id")} />
        </div>
      )}
    </Section>
  );
}
