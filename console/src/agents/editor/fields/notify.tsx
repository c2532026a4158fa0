import type { ReactNode } from "react";
import { NotifyInputs } from "../../../ui/notify-inputs.tsx";
import { Section } from "../section.tsx";
import { useEditor } from "../use-editor.ts";

const EVENTS = {
  paused: "Waits",
  completed: "Finishes",
  failed: "Fails",
  cancelled: "Is cancelled",
  budget: "Runs low on budget",
};

export function Notify(): ReactNode {
  const { draft, change } = useEditor();
  return (
    <Section
      title="Notifications"
      description="Where news of every user's runs is posted, with the calls or the answer."
      field="notify"
    >
      <NotifyInputs
        events={EVENTS}
        initial={["paused", "failed"]}
        value={draft.notify ?? []}
        onChange={(notify) => change({ notify: notify.length > 0 ? notify : null })}
      />
    </Section>
  );
}
