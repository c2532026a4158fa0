import { useWindowEvent } from "@mantine/hooks";
import { Paperclip } from "lucide-react";
import { type ReactNode, useState } from "react";

const hasFiles = ({ dataTransfer }: DragEvent): boolean => dataTransfer?.types.includes("Files") ?? false;

/** Takes files that are dropped anywhere in the window. The browser would otherwise leave the page to open them. */
export function DropTarget({ onDrop }: { onDrop(files: File[]): void }): ReactNode {
  // The pointer enters each element before it leaves the one before, so only the count says that it has left them all.
  const [depth, setDepth] = useState(0);
  useWindowEvent("dragenter", (event) => hasFiles(event) && setDepth((before) => before + 1));
  useWindowEvent("dragleave", () => setDepth((before) => Math.max(before - 1, 0)));
  useWindowEvent("dragover", (event) => hasFiles(event) && event.preventDefault());
  useWindowEvent("drop", (event) => {
    setDepth(0);
    if (!hasFiles(event)) return;
    event.preventDefault();
    onDrop([...(event.dataTransfer?.files ?? [])]);
  });
  if (depth === 0) return null;
  return (
    <div className="drop-target">
      <Paperclip />
      Drop files to attach them
    </div>
  );
}
