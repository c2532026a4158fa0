// Sends one message to the saved agent and to the draft, and saves nothing.
import { Button, Checkbox, Group, Loader, Stack, Textarea } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, type Evaluation } from "../../api.ts";
import { SideBySide } from "../../evaluations/side-by-side.tsx";
import { useEvaluation } from "../../evaluations/use-evaluation.ts";
import { binder } from "../../ui/bind.ts";
import { Dialog } from "../../ui/form-dialog.tsx";
import { Loaded, Problem } from "../../ui/states.tsx";
import { useAction } from "../../ui/use-action.ts";
import { useDraft } from "../../ui/use-draft.ts";
import { Warnings } from "../../ui/warnings.tsx";
import { useEditor } from "./use-editor.ts";

function Answers({ evaluation }: { evaluation: Evaluation }): ReactNode {
  const { id, status, notes } = evaluation;
  const query = useQuery({ queryKey: ["evaluations", id, "results"], queryFn: () => api.evaluations.results(id) });
  return (
    <Loaded query={query} compact>
      {({ items }) => (
        <>
          {status !== "completed" && <Warnings warnings={[...notes, "It was stopped."]} />}
          <SideBySide evaluation={evaluation} trials={items[0]?.trials ?? []} />
        </>
      )}
    </Loaded>
  );
}

function Outcome({ id }: { id: string }): ReactNode {
  return (
    <Loaded query={useEvaluation(id)} compact>
      {(evaluation) =>
        evaluation.status === "running" ? (
          <Loader size="sm" role="status" aria-label="Both are answering" />
        ) : (
          <Answers evaluation={evaluation} />
        )
      }
    </Loaded>
  );
}

export function TryDialog({ id, onClose }: { id: string; onClose(): void }): ReactNode {
  const { draft: config } = useEditor();
  const { value, change } = useDraft(`try ${id}`, { message: "", isLive: false });
  const sending = useAction({
    mutationFn: () =>
      api.evaluations.start({
        agent_id: id,
        cases: [{ name: "A message from the editor", message: value.message, live: value.isLive ? ["*"] : [] }],
        variants: [{ label: "Live" }, { label: "Draft", config }],
      }),
  });
  return (
    <Dialog title="Try the draft beside the live version" size="xl" onClose={onClose}>
      <Stack gap="sm">
        <Textarea
          label="Message"
          autosize
          minRows={2}
          maxRows={8}
          data-autofocus
          {...binder(value, change)("message")}
        />
        <Group justify="space-between">
          <Checkbox
            label="Let read-only tools run"
            description="No other tool runs, and nothing is saved."
            checked={value.isLive}
            onChange={({ target }) => change({ isLive: target.checked })}
          />
          <Button disabled={!value.message.trim()} loading={sending.isPending} onClick={() => sending.mutate()}>
            Send to both
          </Button>
        </Group>
        <Problem error={sending.error} />
        {sending.data && <Outcome key={sending.data.id} id={sending.data.id} />}
      </Stack>
    </Dialog>
  );
}
