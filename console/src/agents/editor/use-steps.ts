// Which step is shown, and getting from an issue to its field.
import { useEffect, useState } from "react";
import { useSearchParams } from "react-router";
import type { Issue } from "../../api.ts";
import { isWithin, STEP_IDS, type StepId } from "./labels.ts";

export interface Steps {
  step: StepId;
  open(step: StepId): void;
  reveal(place: Pick<Issue, "step_id" | "field_path">): void;
}

/** Of the sections that hold the field, the innermost. */
function focusField(path: string): void {
  const sections = [...document.querySelectorAll<HTMLElement>("[data-field]")];
  const section = sections.findLast(({ dataset }) => isWithin(path, dataset.field ?? ""));
  const control = ["[type=radio]:checked", ":is(input, textarea, select)", "button"]
    .map((kind) => section?.querySelector<HTMLElement>(`${kind}:enabled`))
    .find(Boolean);
  (control ?? section)?.focus({ preventScroll: true });
  section?.scrollIntoView({ block: "nearest" });
}

export function useSteps(onOpen: () => void): Steps {
  const [search, setSearch] = useSearchParams();
  const step = STEP_IDS.find((id) => id === search.get("step")) ?? "basic";
  const [target, setTarget] = useState<Parameters<Steps["reveal"]>[0]>();

  useEffect(() => {
    if (target?.step_id !== step) return;
    focusField(target.field_path);
    setTarget(undefined);
  }, [target, step]);

  function open(next: StepId): void {
    onOpen();
    setSearch({ ...Object.fromEntries(search), step: next }, { replace: true });
  }
  return {
    step,
    open,
    reveal(place) {
      open(place.step_id);
      setTarget(place);
    },
  };
}
