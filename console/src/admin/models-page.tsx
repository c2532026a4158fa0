import { Autocomplete, Badge, TextInput } from "@mantine/core";
import { Cpu } from "lucide-react";
import type { ReactNode } from "react";
import { api, type ModelFields, type ModelView } from "../api.ts";
import { binder } from "../ui/bind.ts";
import { dotted } from "../ui/format.ts";
import { useModels } from "../ui/lookups.ts";
import type { FormProps, Registry } from "./registry.ts";
import { RegistryPage } from "./registry-page.tsx";

function ModelForm({ value, isNew, change, error }: FormProps<ModelFields>): ReactNode {
  const bind = binder(value, change, error);
  const providers = new Set(useModels().data?.map(({ provider }) => provider));
  return (
    <>
      <TextInput label="Name" required data-autofocus {...bind("name")} />
      <div className="inputs">
        <Autocomplete
          label="Provider"
          required
          data={[...providers]}
          {...bind("provider")}
          onChange={(provider) => change({ provider })}
        />
        <TextInput
          label="Model ID"
          required
          disabled={!isNew}
          placeholder="As the provider names it"
          {...bind("model_id")}
        />
      </div>
      <TextInput label="Description" {...bind("description")} />
    </>
  );
}

const MODELS: Registry<ModelFields, ModelFields, ModelView> = {
  kind: "models",
  type: "llm_model",
  title: "Models",
  noun: "model",
  description: "What the agent editor offers, besides each configured provider's default model.",
  consequence: "The agent editor no longer offers it. Agents that have it keep it.",
  icon: Cpu,
  adminsOnly: true,
  calls: api.models,
  valuesOf: (stored) => stored ?? { model_id: "", name: "", provider: "" },
  fieldsOf: (values) => values,
  Form: ModelForm,
  summary: ({ provider, model_id, description }) => ({
    badges: <Badge>{provider}</Badge>,
    description: dotted(model_id, description),
  }),
};

export const ModelsPage = (): ReactNode => <RegistryPage registry={MODELS} />;
