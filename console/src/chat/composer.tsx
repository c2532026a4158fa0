import { ActionIcon, Button, FileButton, Group, Textarea } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import { type ReactNode, type SyntheticEvent, useRef, useState } from "react";
import { useMe } from "../shell/session.tsx";
import { Problem } from "../ui/states.tsx";
import { type Attachment, encodeFiles } from "./attachments.ts";

export interface Message {
  message: string;
  files: Attachment[];
}

interface Props {
  /** Unsent text is kept under this, for as long as the tab lives. */
  draftKey: string;
  agentName: string;
  hint?: string;
  busy?: boolean;
  send(message: Message): Promise<unknown>;
  stop?(): Promise<unknown>;
}

export function Composer({ draftKey, agentName, hint, busy, send, stop }: Props): ReactNode {
  const key = `draft ${useMe().subject} ${draftKey}`;
  const [text, setText] = useState(() => sessionStorage.getItem(key) ?? "");
  const [files, setFiles] = useState<File[]>([]);
  const resetPicker = useRef<() => void>(null);
  const stopping = useMutation({ mutationFn: async () => stop?.() });
  const sending = useMutation({
    mutationFn: async () => send({ message: text, files: await encodeFiles(files) }),
    onSuccess() {
      write("");
      setFiles([]);
    },
  });
  const canSend = text.trim() !== "" && !busy && !sending.isPending;

  function write(value: string): void {
    setText(value);
    if (value) sessionStorage.setItem(key, value);
    else sessionStorage.removeItem(key);
  }

  function submit(event: SyntheticEvent): void {
    event.preventDefault();
    if (canSend) sending.mutate();
  }

  function attach(more: Iterable<File>): void {
    setFiles([...files, ...more]);
    resetPicker.current?.();
  }

  /** Text that is copied from an office program comes with a picture of itself, which nobody means to attach. */
  function attachFrom(event: SyntheticEvent, data: DataTransfer): void {
    if (data.files.length === 0 || data.types.includes("text/plain")) return;
    event.preventDefault();
    attach(data.files);
  }

  return (
    <>
      <Problem error={sending.error} title="Your message was not sent" />
      <Problem error={stop && stopping.error} title="The answer was not stopped" />
      <form className="panel composer" onSubmit={submit}>
        <Textarea
          variant="unstyled"
          size="md"
          aria-label="Message"
          placeholder={hint ?? `Message ${agentName}`}
          autosize
          autoFocus={matchMedia("(pointer: fine)").matches}
          maxRows={10}
          readOnly={sending.isPending}
          value={text}
          onChange={({ target }) => write(target.value)}
          onKeyDown={(event) =>
            event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing && submit(event)
          }
          onPaste={(event) => attachFrom(event, event.clipboardData)}
          onDrop={(event) => attachFrom(event, event.dataTransfer)}
        />
        <Group gap={6}>
          <FileButton multiple resetRef={resetPicker} onChange={attach}>
            {(props) => (
              <ActionIcon {...props} aria-label="Attach files" title="Attach files">
                <Paperclip />
              </ActionIcon>
            )}
          </FileButton>
          {[...files.entries()].map(([at, { name }]) => (
            <Button
              key={at}
              size="compact-xs"
              variant="default"
              maw={200}
              aria-label={`Remove ${name}`}
              rightSection={<X />}
              onClick={() => setFiles(files.toSpliced(at, 1))}
            >
              {name}
            </Button>
          ))}
          {stop ? (
            <ActionIcon
              key="stop"
              ml="auto"
              size="lg"
              variant="default"
              aria-label="Stop"
              title="Stop"
              loading={stopping.isPending}
              onClick={() => stopping.mutate()}
            >
              <Square fill="currentColor" />
            </ActionIcon>
          ) : (
            <ActionIcon
              ml="auto"
              size="lg"
              variant="filled"
              color="indigo"
              type="submit"
              aria-label="Send"
              disabled={!canSend}
              loading={sending.isPending}
            >
              <ArrowUp />
            </ActionIcon>
          )}
        </Group>
      </form>
    </>
  );
}
