import { Button, Group, Modal, Stack } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useState } from "react";
import { refresh } from "../api.ts";
import { Problem } from "./states.tsx";

interface DialogProps {
  title: string;
  size?: string;
  onClose(): void;
  children: ReactNode;
}

/** Open for as long as it is rendered. */
export function Dialog(props: DialogProps): ReactNode {
  const [opener] = useState(document.activeElement as HTMLElement | null);
  useEffect(() => () => opener?.focus({ preventScroll: true }), [opener]);
  return <Modal opened returnFocus={false} closeOnClickOutside={false} {...props} />;
}

interface FormDialogProps extends DialogProps {
  action: string;
  danger?: boolean;
  /** The kinds of cached data that a success makes out of date. */
  changes?: string[];
  submit(): unknown;
}

/** If the submission fails, the dialog stays, with what was typed and the reason. */
export function FormDialog({ action, danger, changes = [], submit, children, ...dialog }: FormDialogProps): ReactNode {
  const submission = useMutation({
    mutationFn: async () => submit(),
    onSuccess() {
      dialog.onClose();
      void refresh(...changes);
    },
  });
  return (
    <Dialog {...dialog}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          if (!submission.isPending) submission.mutate();
        }}
      >
        <Stack gap="sm" fz="sm">
          {children}
          <Problem error={submission.error} />
          <Group justify="flex-end" gap="xs" mt="xs">
            <Button variant="default" onClick={dialog.onClose}>
              Cancel
            </Button>
            <Button type="submit" color={danger ? "red" : undefined} loading={submission.isPending}>
              {action}
            </Button>
          </Group>
        </Stack>
      </form>
    </Dialog>
  );
}
