import { Textarea, TextInput } from "@mantine/core";
import { BookOpen } from "lucide-react";
import type { ReactNode } from "react";
import { api, type SkillFields, type SkillView } from "../api.ts";
import { binder } from "../ui/bind.ts";
import { Status } from "../ui/status.tsx";
import { BinaryFiles } from "./binary-files.tsx";
import { type Pair, Pairs, pairsOf, recordOf } from "./pairs.tsx";
import type { FormProps, Registry } from "./registry.ts";
import { RegistryPage } from "./registry-page.tsx";

type SkillValues = Omit<SkillFields, "ancillary_files"> & { ancillary_files: Pair[] };

function SkillForm({ value, change, error }: FormProps<SkillValues>): ReactNode {
  const bind = binder(value, change, error);
  return (
    <>
      <TextInput label="Name" required data-autofocus {...bind("name")} />
      <TextInput
        label="Description"
        description="The model reads this to decide when to use the skill."
        {...bind("description")}
      />
      <Textarea
        label="Instructions"
        description="Markdown."
        className="monospace"
        autosize
        minRows={8}
        maxRows={20}
        {...bind("skill_content")}
      />
      <Pairs noun="file" pairs={value.ancillary_files} onChange={(ancillary_files) => change({ ancillary_files })} />
      <BinaryFiles files={value.binary_files ?? []} onChange={(binary_files) => change({ binary_files })} />
    </>
  );
}

const SKILLS: Registry<SkillValues, SkillFields, SkillView> = {
  kind: "skills",
  type: "skill",
  title: "Skills",
  noun: "skill",
  description: "Instructions and files that an agent reads when a task calls for them.",
  consequence: "Agents that have this skill lose it.",
  sharing: "teams",
  icon: BookOpen,
  calls: api.skills,
  valuesOf: (stored) => ({ name: "", ...stored, ancillary_files: pairsOf(stored?.ancillary_files) }),
  fieldsOf: (values) => ({ ...values, ancillary_files: recordOf(values.ancillary_files) }),
  labels: { skill_content: "Instructions", ancillary_files: "Files" },
  Form: SkillForm,
  summary: ({ description = "", visibility = "private" }) => ({ badges: <Status is={visibility} />, description }),
};

export const SkillsPage = (): ReactNode => <RegistryPage registry={SKILLS} />;
