import { randomId } from "@engine/client/random-id.ts";
import { parseJson } from "@engine/common/exact-json.ts";
import { Button, Textarea } from "@mantine/core";
import { Play } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useNavigate } from "react-router";
import { ApiError, api, type TriggerView } from "../api.ts";
import { binder } from "../ui/bind.ts";
import { FormDialog } from "../ui/form-dialog.tsx";
import { triggerPath } from "../ui/paths.ts";
import { useDraft, useOpenDialog } from "../ui/use-draft.ts";

function payloadOf(text: string): unknown {
  try {
    return parseJson(text.trim() || "{}");
  } catch {
    throw new ApiError(422, "This is not valid JSON.", { body: { field: "payload" } });
  }
}

function RunNowDialog({ trigger, onClose }: { trigger: TriggerView; onClose(): void }): ReactNode {
  const navigate = useNavigate();
  const draft = useDraft(`run ${trigger.agent_id}/${trigger.id}`, { payload: "" });
  // If an answer is lost, pressing the button again starts no second turn.
  const [client_request_id] = useState(randomId);
  async function run(): Promise<void> {
    const payload = trigger.webhook && payloadOf(draft.value.payload);
    await api.triggers.run(trigger.agent_id, trigger.id, { payload, client_request_id });
    await navigate(triggerPath(trigger));
  }
  const title = `Run ${trigger.id} now?`;
  return (
    <FormDialog title={title} action="Run" changes={["triggers"]} draft={draft} submit={run} onClose={onClose}>
      {(error) => (
        <>
          <div>{trigger.agent_name} begins a real turn, as its own service account.</div>
          {trigger.webhook && (
            <Textarea
              label="Body"
              description="The JSON that a sender would post."
              placeholder="{}"
              className="monospace"
              autosize
              minRows={4}
              maxRows={14}
              spellCheck={false}
              data-autofocus
              {...binder(draft.value, draft.change, error)("payload")}
            />
          )}
        </>
      )}
    </FormDialog>
  );
}

export function RunNow({ trigger, size }: { trigger: TriggerView; size?: string }): ReactNode {
  const [isOpen, setOpen] = useOpenDialog<true>(`run ${trigger.agent_id}/${trigger.id}`);
  return (
    <>
      <Button
        size={size}
        variant="default"
        leftSection={<Play />}
        aria-label={`Run now: ${trigger.id}`}
        disabled={trigger.enabled === false}
        onClick={() => setOpen(true)}
      >
        Run now
      </Button>
      {isOpen && <RunNowDialog trigger={trigger} onClose={() => setOpen(undefined)} />}
    </>
  );
}
