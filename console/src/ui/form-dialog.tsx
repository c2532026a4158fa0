import { Button, Group, Modal, Stack } from "@mantine/core";
import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import { refresh } from "../api.ts";
import { DraftNotice, type KeptDraft } from "./draft-notice.tsx";
import { faultsOf } from "./faults.ts";
import { Problem } from "./states.tsx";
import { useAction } from "./use-action.ts";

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

interface FormDialogProps extends Omit<DialogProps, "children"> {
  action: string;
  danger?: boolean;
  /** While what the user should read first is still on its way. */
  disabled?: boolean;
  /** The kinds of cached data that a success makes out of date. */
  changes?: string[];
  /** From `useDraft`. It is kept when the dialog is closed, and discarded once the submission succeeds. */
  draft?: KeptDraft;
  submit(): unknown;
  /** A function is given the submission's error, to pass to `binder` or `fieldError`. */
  children: ReactNode | ((error: Error | null) => ReactNode);
}

/** If the submission fails, the dialog stays, with what was typed and the reason: on its field, or else at the end. */
export function FormDialog(props: FormDialogProps): ReactNode {
  const { action, danger, disabled, changes = [], draft, submit, children, ...dialog } = props;
  const form = useRef<HTMLFormElement>(null);
  const { mutate, reset, error, isPending } = useAction({
    mutationFn: async () => submit(),
    onSuccess() {
      dialog.onClose();
      draft?.discard();
      void refresh(...changes);
    },
  });

  const [isOnField, setOnField] = useState(false);
  useLayoutEffect(() => {
    const input = faultsOf(error).length > 0 ? form.current?.querySelector<HTMLElement>("[aria-invalid=true]") : null;
    input?.focus();
    // In a long form, the reason would be below the fold.
    if (error && !input) form.current?.scrollIntoView({ block: "end" });
    setOnField(Boolean(input));
  }, [error]);

  return (
    <Dialog {...dialog}>
      <form
        ref={form}
        onChange={() => isOnField && reset()}
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          mutate();
        }}
      >
        <Stack gap="sm" fz="sm">
          {draft && <DraftNotice draft={draft} />}
          {typeof children === "function" ? children(error) : children}
          {!isOnField && <Problem error={error} />}
          <Group justify="flex-end" gap="xs" mt="xs">
            <Button variant="default" onClick={dialog.onClose}>
              Cancel
            </Button>
            <Button type="submit" color={danger ? "red" : undefined} disabled={disabled} loading={isPending}>
              {action}
            </Button>
          </Group>
        </Stack>
      </form>
    </Dialog>
  );
}
