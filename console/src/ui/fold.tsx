import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";

interface Props {
  summary: ReactNode;
  /** Whether it is open until the user says otherwise. */
  open?: boolean;
  children: ReactNode;
}

/** A disclosure whose content is not rendered while it is shut. */
export function Fold({ summary, open = false, children }: Props): ReactNode {
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = chosen ?? open;
  return (
    <div className="fold">
      <button type="button" aria-expanded={isOpen} onClick={() => setChosen(!isOpen)}>
        <ChevronRight />
        {summary}
      </button>
      {isOpen && <div className="fold-body">{children}</div>}
    </div>
  );
}
