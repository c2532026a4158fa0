import { casesAsYaml, LONG_NUMBER, longNumbers } from "@engine/domain/case-text.ts";
import { Textarea } from "@mantine/core";
import type { ReactNode } from "react";
import { parse } from "yaml";
import { api, type Case } from "../api.ts";
import { binder } from "../ui/bind.ts";
import { FormDialog } from "../ui/form-dialog.tsx";
import { useDraft } from "../ui/use-draft.ts";

const EXAMPLE = "name: greets\nmessage: Hello\nexpect:\n  contains: Hello\n";

/** Without `stored`, it is for a new case. */
export function CaseDialog({
  agentId,
  stored,
  onClose,
}: {
  agentId: string;
  stored?: Case;
  onClose(): void;
}): ReactNode {
  const draft = useDraft(`case ${agentId} ${stored?.name ?? ""}`, { text: stored ? casesAsYaml(stored) : EXAMPLE });
  async function save(): Promise<void> {
    const written: Case = parse(draft.value.text);
    const [rounded] = longNumbers(written);
    if (rounded) throw new Error(`${rounded.join(".")}: ${LONG_NUMBER}`);
    if (stored && written?.name !== stored.name)
      throw new Error("A case keeps its name. For another, make a new case.");
    await api.cases.save({ agent_id: agentId, cases: [written], replace: stored !== undefined });
  }
  return (
    <FormDialog
      title={stored?.name ?? "New case"}
      size="xl"
      action="Save"
      changes={["cases"]}
      draft={draft}
      submit={save}
      onClose={onClose}
    >
      <Textarea
        label="The case, in YAML"
        className="monospace"
        autosize
        minRows={8}
        maxRows={24}
        spellCheck={false}
        data-autofocus
        {...binder(draft.value, draft.change)("text")}
      />
    </FormDialog>
  );
}
