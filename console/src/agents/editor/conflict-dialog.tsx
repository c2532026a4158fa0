import { Radio, Stack, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useId, useState } from "react";
import { api } from "../../api.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { asText } from "../../ui/format.ts";
import { Loaded } from "../../ui/states.tsx";
import { draftOf } from "./draft.ts";
import { DraftDiff } from "./draft-diff.tsx";
import { defaultMiddleware, middlewareQuery } from "./fields/middleware.tsx";
import { OVERRIDABLE } from "./fields/overridable.tsx";
import { valueLabel } from "./labels.ts";
import { type Clash, mergeDrafts, type Side } from "./merge.ts";
import { useEditor } from "./use-editor.ts";

const SIDES: [Side, string][] = [
  ["theirs", "Keep theirs"],
  ["mine", "Keep mine"],
];

function textOf(value: unknown): string {
  if (value == null || value === "") return "Not set";
  return asText(value);
}

/** Neither side is chosen at first, so that nobody's change is dropped by a default. */
function ClashChoice({ clash, side, choose }: { clash: Clash; side?: Side; choose(side: Side): void }): ReactNode {
  const id = useId();
  return (
    <Radio.Group label={valueLabel(clash.path)} value={side ?? null} onChange={(chosen) => choose(chosen as Side)}>
      <div className="clash">
        {SIDES.map(([value, label]) => (
          <div key={value} className="panel">
            <Radio value={value} label={label} required aria-describedby={id + value} />
            <pre id={id + value}>{textOf(clash[value])}</pre>
          </div>
        ))}
      </div>
    </Radio.Group>
  );
}

/** Someone else saved first. */
export function ConflictDialog({ id, onClose }: { id: string; onClose(): void }): ReactNode {
  const { base, draft, rebase } = useEditor();
  const [choices, setChoices] = useState<Record<string, Side>>({});
  const query = useQuery({
    queryKey: ["conflict", id],
    queryFn: ({ client }) => Promise.all([api.agents.get(id), client.ensureQueryData(middlewareQuery)]),
    gcTime: 0,
    staleTime: Infinity,
  });
  const [latest, kinds = []] = query.data ?? [];
  const theirs = latest ? draftOf(latest) : base;
  const defaults = { overridable: OVERRIDABLE, "features.middleware": defaultMiddleware(kinds) };
  const { fields, clashes } = mergeDrafts({ base, mine: draft, theirs }, { defaults, choices });

  function accept(): void {
    if (!latest) throw new Error("Their changes have not been read yet.");
    rebase(latest, draftOf(fields));
  }

  return (
    <FormDialog
      title="Someone else changed this agent"
      size="xl"
      action="Merge into my draft"
      submit={accept}
      onClose={onClose}
    >
      Nothing was saved, and your draft is still here. A merge keeps their changes and yours.
      <Loaded query={query} compact>
        {() => (
          <>
            {clashes.length > 0 && (
              <Stack gap="xs">
                <Title order={2}>You both changed these</Title>
                {clashes.map((clash) => (
                  <ClashChoice
                    key={clash.path}
                    clash={clash}
                    side={choices[clash.path]}
                    choose={(side) => setChoices({ ...choices, [clash.path]: side })}
                  />
                ))}
              </Stack>
            )}
            <Title order={2}>What they changed</Title>
            <DraftDiff before={base} after={theirs} />
          </>
        )}
      </Loaded>
    </FormDialog>
  );
}
