import { Checkbox, NativeSelect, TextInput } from "@mantine/core";
import type { ReactNode } from "react";
import { inWords } from "../../../ui/format.ts";

/** One setting, as a catalog describes it. */
export interface Setting {
  name: string;
  type: string;
  label?: string;
  description?: string;
  enum?: string[];
  default?: unknown;
  minimum?: number;
  maximum?: number;
}

interface Props {
  setting: Setting;
  value: unknown;
  /** With undefined for the default. */
  onChange(value: unknown): void;
}

export function SettingInput({ setting, value, onChange }: Props): ReactNode {
  const words = { label: setting.label ?? inWords(setting.name), description: setting.description };
  const usual = setting.default == null ? "Default" : `Default: ${setting.default}`;
  if (setting.enum) {
    const choices = new Set([...setting.enum, ...(value == null ? [] : [String(value)])]);
    const data = [{ value: "", label: usual }, ...choices];
    return (
      <NativeSelect
        {...words}
        data={data}
        value={String(value ?? "")}
        onChange={({ target }) => onChange(target.value || undefined)}
      />
    );
  }
  if (setting.type === "boolean") {
    return (
      <Checkbox
        {...words}
        checked={Boolean(value ?? setting.default)}
        onChange={({ target }) => onChange(target.checked)}
      />
    );
  }
  if (setting.type === "string") {
    return (
      <TextInput
        {...words}
        placeholder={usual}
        value={String(value ?? "")}
        onChange={({ target }) => onChange(target.value || undefined)}
      />
    );
  }
  return (
    <TextInput
      {...words}
      type="number"
      step={setting.type === "integer" ? 1 : "any"}
      min={setting.minimum}
      max={setting.maximum}
      placeholder={usual}
      value={typeof value === "number" ? value : ""}
      onChange={({ target }) => onChange(target.value ? target.valueAsNumber : undefined)}
    />
  );
}
