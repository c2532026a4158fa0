// What is known of a message that has not simply been taken.

import { Alert, Button, Group } from "@mantine/core";
import type { ReactNode } from "react";
import type { InterruptView } from "../../api.ts";
import { inPlainWords } from "../../ui/faults.ts";
import { FormDialog } from "../../ui/form-dialog.tsx";
import { andList } from "../../ui/format.ts";
import { Problem } from "../../ui/states.tsx";
import type { Sending } from "./use-sending.ts";

export function Delivery({ sending, isUnconfirmed }: { sending: Sending; isUnconfirmed?: boolean }): ReactNode {
  const { isRetrying, isPending, error, giveUp } = sending;
  if (isRetrying) {
    return (
      <Alert color="yellow" p="sm" flex="none" title="Your message may have arrived">
        <Group justify="space-between" gap="xs">
          The engine cannot be reached to ask. Trying again; the message cannot run twice.
          <Button size="compact-sm" variant="default" onClick={giveUp}>
            Stop trying
          </Button>
        </Group>
      </Alert>
    );
  }
  if (!isUnconfirmed || isPending) return <Problem error={error} title="Your message was not sent" />;
  return (
    <Alert color="yellow" p="sm" flex="none" title="This message may have arrived">
      Send it again as it is, and it runs only if it had not. If you change it, it is a new message.
      {error && <div>{inPlainWords(error)}</div>}
    </Alert>
  );
}

function consequence(interrupt: InterruptView | null | undefined): string {
  if (interrupt?.interrupt_type === "form_input") return "If you send this, its form is closed unanswered.";
  if (interrupt?.interrupt_type === "client_tools") return "If you send this, the other app's results are not used.";
  const names = new Set(interrupt?.tool_approvals.map(({ tool_name }) => tool_name));
  return `If you send this, ${andList(names) || "what it asked for"} will not run.`;
}

interface Props {
  interrupt: InterruptView | null | undefined;
  send(): void;
  onClose(): void;
}

export function AbandonDialog({ interrupt, send, onClose }: Props): ReactNode {
  return (
    <FormDialog title="Send without answering?" action="Send anyway" submit={send} onClose={onClose}>
      The agent waits for your answer. {consequence(interrupt)}
    </FormDialog>
  );
}
