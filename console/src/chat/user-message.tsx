import { createContext, type ReactNode, use } from "react";
import type { TurnView } from "../api.ts";
import { FileChip } from "./files/file-chip.tsx";

/** The conversation that is on show, which its attachments are fetched from. */
export const ShownConversation = createContext({ conversation_id: "", agent_id: "" });

export function UserMessage({ message, note }: { message: TurnView["message"]; note?: string }): ReactNode {
  const conversation = use(ShownConversation);
  return (
    <div className="message">
      <div className="plain-text" dir="auto">
        {message.text}
      </div>
      {message.attachments.length > 0 && (
        <ul className="file-chips" aria-label="Attached">
          {[...message.attachments.entries()].map(([at, file]) => (
            <FileChip
              key={at}
              file={file}
              source={file.id ? { ...conversation, id: file.id } : undefined}
              fault={file.refused && `Not read: ${file.refused}`}
            />
          ))}
        </ul>
      )}
      {note && <div className="footnote">{note}</div>}
    </div>
  );
}
