// A form that a model wrote. It is checked here, since the engine gives a form one answer and no second try.
import { typedNumber } from "@engine/common/exact-json.ts";
import { Button, Checkbox, Group, NativeSelect, Stack, Text, TextInput } from "@mantine/core";
import { type FormEvent, type ReactNode, useState } from "react";
import type { ResumeData } from "../api.ts";
import { inWords } from "../ui/format.ts";
import type { Draft } from "../ui/use-draft.ts";

/** The engine has checked a form against this before it pauses on it. */
interface Field {
  field_name: string;
  field_label?: string | null;
  field_description?: string | null;
  field_type?: "text" | "select" | "multiselect" | "boolean" | "number" | "url" | "email";
  field_values?: string[] | null;
  required?: boolean;
  default_value?: string | number | boolean | null;
  placeholder?: string | null;
}

type Entered = string | string[] | boolean;
/** By each field's place in the form. A field that has not been touched is missing. */
export type FormDraft = Record<number, Entered>;

function presetOf({ field_type: type, field_values: choices, default_value }: Field): Entered {
  const preset = String(default_value ?? "");
  if (type === "boolean") return /^(true|yes)$/i.test(preset);
  if (!choices?.length) return preset;
  if (type === "select") return choices.includes(preset) ? preset : "";
  if (type !== "multiselect") return preset;
  const ticked = preset.split(",").map((choice) => choice.trim());
  return [...new Set(choices)].filter((choice) => ticked.includes(choice));
}

interface FieldProps {
  field: Field;
  value: Entered;
  isMissing: boolean;
  onChange(value: Entered): void;
}

function FieldInput({ field, value, isMissing, onChange }: FieldProps): ReactNode {
  const { field_type: type = "text", required } = field;
  const choices = [...new Set(field.field_values)];
  const words = { label: field.field_label || inWords(field.field_name), description: field.field_description };
  if (typeof value === "boolean") {
    return <Checkbox {...words} checked={value} onChange={({ target }) => onChange(target.checked)} />;
  }
  if (Array.isArray(value)) {
    const error = isMissing && "Choose at least one.";
    return (
      <Checkbox.Group {...words} withAsterisk={required} value={value} error={error} onChange={onChange}>
        <Group gap="sm" my={6}>
          {choices.map((choice) => (
            <Checkbox key={choice} value={choice} label={choice} data-needed={required && value.length === 0} />
          ))}
        </Group>
      </Checkbox.Group>
    );
  }
  const input = {
    ...words,
    required,
    value,
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
  };
  if (type === "select" && choices.length > 0) return <NativeSelect {...input} data={[...new Set(["", ...choices])]} />;
  const isTyped = ["number", "url", "email"].includes(type);
  return (
    <TextInput {...input} type={isTyped ? type : "text"} step="any" placeholder={field.placeholder ?? undefined} />
  );
}

function valueOfField({ field_type }: Field, entered: Entered): unknown {
  if (typeof entered === "boolean") return entered;
  if (entered.length === 0) return undefined;
  if (field_type === "multiselect") return [entered].flat();
  return field_type === "number" ? typedNumber(String(entered)) : entered;
}

interface Props {
  prompt: unknown;
  fields: unknown;
  draft: Draft<FormDraft>;
  answer(data: ResumeData): void;
}

export function InputForm({ prompt, fields, draft, answer }: Props): ReactNode {
  const [wasSubmitted, setSubmitted] = useState(false);
  const inputs = (fields as Field[]).map((field, at) => {
    const value = draft.value[at] ?? presetOf(field);
    return { at, field, value, isMissing: Boolean(field.required) && valueOfField(field, value) === undefined };
  });

  function submit(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault();
    setSubmitted(true);
    // The browser has checked the other fields. It cannot require one of a group of boxes.
    if (inputs.some(({ isMissing }) => isMissing)) {
      event.currentTarget.querySelector<HTMLElement>("[data-needed=true]")?.focus();
      return;
    }
    const values = inputs.map(({ field, value }) => [field.field_name, valueOfField(field, value)]);
    answer({ type: "form_input", values: Object.fromEntries(values) });
  }

  return (
    <form onSubmit={submit}>
      <Stack gap="sm">
        <Text size="sm" className="plain-text">
          {String(prompt)}
        </Text>
        {inputs.map(({ at, field, value, isMissing }) => (
          <FieldInput
            key={at}
            field={field}
            value={value}
            isMissing={wasSubmitted && isMissing}
            onChange={(entered) => draft.change({ [at]: entered })}
          />
        ))}
        <Group gap="xs">
          <Button size="xs" type="submit">
            Submit
          </Button>
          <Button size="xs" variant="default" onClick={() => answer({ type: "form_input", dismissed: true })}>
            Dismiss
          </Button>
        </Group>
      </Stack>
    </form>
  );
}
