// Editing, regenerating and forking. Each keeps what was there, and none undoes or repeats a tool call.
import { Alert, Button, Group } from "@mantine/core";
import { createContext, type ReactNode, useMemo, useRef } from "react";
import { useNavigate } from "react-router";
import { api, type History, refresh, type StartRun, type TurnView } from "../../api.ts";
import { chatPath } from "../../ui/paths.ts";
import { useOpenDialog } from "../../ui/use-draft.ts";
import type { Thread } from "../thread.ts";
import { BranchDialog, type Branching, callsThatRan } from "./branch-dialog.tsx";
import { useShowBranch } from "./use-branch.ts";

interface Actions {
  show(turnId?: string): void;
  edit(turn: TurnView): void;
  regenerate(turn: TurnView): Promise<void>;
  fork(turn: TurnView, key: string): Promise<void>;
}

interface Controls {
  /** Behind a ref, so that a new token or turn does not render every turn's buttons again. */
  actions: { current: Actions };
  mayBranch: boolean;
  mayFork: boolean;
}

export const BranchControls = createContext<Controls | undefined>(undefined);

interface Props {
  thread: Thread;
  history: History;
  canWrite: boolean;
  /** Only a conversation in the list can be forked. */
  isListed: boolean;
  /** Shows the conversation once the request has started a run. */
  act(request: Promise<unknown>): Promise<void>;
  children: ReactNode;
}

export function Branches({ thread, history, canWrite, isListed, act, children }: Props): ReactNode {
  const { conversation_id } = thread.target;
  const [open, setOpen] = useOpenDialog<Branching>(`branch ${conversation_id}`);
  const show = useShowBranch(thread);
  const navigate = useNavigate();

  async function start(run: Partial<StartRun>): Promise<void> {
    await act(api.runs.start({ ...thread.target, ...run }).then(() => show()));
  }

  /** The id is the same for a second click, and in a second tab, until the new version is on show. */
  const regenerate = ({ turnId, versions }: Branching): Promise<void> =>
    start({ regenerate: turnId, client_request_id: `regenerate ${turnId} ${versions}` });

  function branching(kind: Branching["kind"], { id, message, versions }: TurnView): Branching {
    const left = history.turns.slice(history.turns.findIndex((turn) => turn.id === id));
    const files = message.attachments.flatMap(({ name, refused }) => (refused ? [] : [name ?? "a file"]));
    return { kind, turnId: id, versions: versions?.length ?? 1, text: message.text, files, ran: callsThatRan(left) };
  }

  const latest: Actions = {
    show,
    edit: (turn) => setOpen(branching("edit", turn)),
    async regenerate(turn) {
      const wanted = branching("regenerate", turn);
      if (wanted.ran.length > 0 || history.interrupt || !history.is_latest) setOpen(wanted);
      else await regenerate(wanted);
    },
    async fork({ id }, idempotency_key) {
      const { conversation } = await api.conversations.fork(conversation_id, { turn_id: id, idempotency_key });
      void refresh("conversations");
      await navigate(chatPath(conversation._id));
    },
  };
  const actions = useRef(latest);
  actions.current = latest;
  const mayBranch = canWrite && !history.live_run;
  const mayFork = canWrite && isListed;
  const controls = useMemo(() => ({ actions, mayBranch, mayFork }), [mayBranch, mayFork]);

  return (
    <BranchControls value={controls}>
      {children}
      {!history.is_latest && (
        <div className="chat-foot">
          <Alert color="gray" p="xs" role="status">
            <Group justify="space-between" gap="xs">
              This is an older branch.{canWrite && " A message that you send goes on from here."}
              <Button variant="default" size="compact-xs" onClick={() => show()}>
                Show the latest
              </Button>
            </Group>
          </Alert>
        </div>
      )}
      {open && (
        <BranchDialog
          draftName={`edit ${conversation_id} ${open.turnId}`}
          branching={open}
          waits={history.is_latest ? Boolean(history.interrupt) : undefined}
          edit={(edit) => start({ ...edit, edit: open.turnId })}
          regenerate={() => regenerate(open)}
          onClose={() => setOpen(undefined)}
        />
      )}
    </BranchControls>
  );
}
