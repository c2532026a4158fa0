import { ActionIcon, FileButton, Group, Textarea } from "@mantine/core";
import { ArrowUp, Paperclip, Square } from "lucide-react";
import { type ClipboardEvent, type ReactNode, type Ref, type SyntheticEvent, useRef } from "react";
import { hasCode, type InterruptView } from "../../api.ts";
import { Problem } from "../../ui/states.tsx";
import { useAction } from "../../ui/use-action.ts";
import { FileChip } from "../files/file-chip.tsx";
import { AbandonDialog, Delivery } from "./delivery.tsx";
import { useDraftFiles } from "./draft-files.ts";
import { DropTarget } from "./drop-target.tsx";
import { type Send, useMessageDraft, useSending } from "./use-sending.ts";

interface Props {
  ref?: Ref<HTMLTextAreaElement>;
  /** The unsent text and files are kept under this. */
  draftKey: string;
  agentName: string;
  hint?: string;
  disabled?: boolean;
  /** A message then steers the answer that is under way. */
  isAnswering?: boolean;
  /** What the agent waits for, which a message would abandon. */
  interrupt?: InterruptView | null;
  send: Send;
  stop?(): Promise<unknown>;
}

export function Composer(props: Props): ReactNode {
  const { ref, draftKey, agentName, hint, disabled, isAnswering, interrupt, send, stop } = props;
  const typed = useMessageDraft(draftKey);
  const files = useDraftFiles(draftKey);
  const sending = useSending(typed, files, send);
  const stopping = useAction({ mutationFn: async () => stop?.() });
  const resetPicker = useRef<() => void>(null);
  const { text, isUnconfirmed } = typed.value;
  const lost = files.list.filter(({ data }) => data === undefined);
  const hasContent = text.trim() !== "" || files.list.length > 0;
  const canSend = hasContent && lost.length === 0 && !disabled && !files.isReading;

  /** Any change makes it another message than one that may have gone out. */
  function write(changed: string): void {
    sending.reset();
    typed.set({ text: changed });
  }

  function submit(event: SyntheticEvent): void {
    event.preventDefault();
    if (canSend) sending.start("steer");
  }

  function attach(more: File[]): void {
    resetPicker.current?.();
    if (sending.isPending) return;
    // A file that a reload lost is part of the same message when it is attached again.
    if (!more.every(({ name }) => lost.some((file) => file.name === name))) write(text);
    files.attach(more);
  }

  /** Text that is copied from an office program comes with a picture of itself, which nobody means to attach. */
  function paste(event: ClipboardEvent): void {
    if (event.clipboardData.files.length === 0 || event.clipboardData.types.includes("text/plain")) return;
    event.preventDefault();
    attach([...event.clipboardData.files]);
  }

  return (
    <>
      {hasCode(sending.error, "turn_paused") ? (
        <AbandonDialog interrupt={interrupt} onClose={sending.reset} send={() => sending.start("reject")} />
      ) : (
        <Delivery sending={sending} isUnconfirmed={isUnconfirmed} />
      )}
      <Problem error={files.error} title="Nothing was attached" />
      <Problem error={stop && stopping.error} title="The answer was not stopped" />
      <DropTarget onDrop={attach} />
      <form className="panel composer" onSubmit={submit}>
        {files.list.length > 0 && (
          <ul className="file-chips" aria-label="Files to send">
            {files.list.map((file) => (
              <FileChip
                key={file.key}
                file={file}
                source={file.data === undefined ? undefined : { data: file.data }}
                fault={file.data === undefined ? "Too large to keep over a reload. Attach it again." : undefined}
                onRemove={() => {
                  if (sending.isPending) return;
                  write(text);
                  files.remove([file]);
                }}
              />
            ))}
          </ul>
        )}
        <Textarea
          ref={ref}
          variant="unstyled"
          size="md"
          aria-label="Message"
          placeholder={hint ?? (isAnswering ? `Steer ${agentName} while it works` : `Message ${agentName}`)}
          autosize
          autoFocus={matchMedia("(pointer: fine)").matches}
          maxRows={10}
          readOnly={sending.isPending}
          value={text}
          onChange={({ target }) => write(target.value)}
          onKeyDown={(event) =>
            event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing && submit(event)
          }
          onPaste={paste}
        />
        <Group gap={6}>
          <FileButton multiple resetRef={resetPicker} onChange={attach}>
            {(picker) => (
              <ActionIcon
                {...picker}
                mr="auto"
                aria-label="Attach files"
                title="Attach files"
                disabled={sending.isPending}
              >
                <Paperclip />
              </ActionIcon>
            )}
          </FileButton>
          {/* Beside Send and never in its place, so that a late second click on Send cannot stop the answer. */}
          {stop && (
            <ActionIcon
              size="lg"
              variant="default"
              aria-label="Stop"
              title="Stop"
              loading={stopping.isPending}
              onClick={() => stopping.mutate()}
            >
              <Square fill="currentColor" />
            </ActionIcon>
          )}
          <ActionIcon
            size="lg"
            variant="filled"
            color="indigo"
            type="submit"
            aria-label={isAnswering ? "Steer" : "Send"}
            title={isAnswering ? "Steer: the agent reads this at its next step" : "Send"}
            disabled={!canSend || sending.isRetrying}
            loading={sending.isPending && !sending.isRetrying}
          >
            <ArrowUp />
          </ActionIcon>
        </Group>
      </form>
    </>
  );
}
