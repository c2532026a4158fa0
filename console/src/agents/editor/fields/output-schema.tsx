import { isJsonObject, parseJson } from "@engine/common/exact-json.ts";
import { Textarea } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { asText } from "../../../ui/format.ts";
import type { EditedAgent } from "../draft.ts";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

type Schema = EditedAgent["output_schema"];

/** Text that is not yet a JSON object stays in the draft as typed. So a reload keeps it, and it blocks a save. */
function schemaOf(text: string): Schema | string {
  if (!text.trim()) return null;
  try {
    const value = parseJson(text);
    return isJsonObject(value) ? value : text;
  } catch {
    return text;
  }
}

const textOf = (schema: Schema | string): string => (schema ? asText(schema) : "");

export function OutputSchema(): ReactNode {
  const { draft, change } = useEditor();
  const [typed, setTyped] = useState("");
  const stored = textOf(draft.output_schema);
  const isUnread = typeof draft.output_schema === "string";
  return (
    <Section
      title="Output schema"
      description="With a JSON Schema here, every answer is JSON that fits it. Leave it empty for answers in text."
      field="output_schema"
      shows={() => !isUnread}
    >
      <Textarea
        aria-label="JSON Schema"
        className="monospace"
        placeholder='{ "type": "object", "properties": { "cause": { "type": "string" } }, "required": ["cause"] }'
        autosize
        minRows={2}
        maxRows={20}
        error={isUnread && "This is not a JSON object."}
        value={textOf(schemaOf(typed)) === stored ? typed : stored}
        onChange={({ target }) => {
          setTyped(target.value);
          change({ output_schema: schemaOf(target.value) as Schema });
        }}
      />
    </Section>
  );
}
