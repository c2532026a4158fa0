// Under an answer: its rating, and for the agent's editors a button that makes a case of it.
import { ActionIcon } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { FlaskConical, ThumbsDown, ThumbsUp } from "lucide-react";
import { createContext, lazy, type ReactNode, Suspense, use, useMemo, useState } from "react";
import { Link } from "react-router";
import { api, type Rating, refresh } from "../api.ts";
import { casesPath } from "../ui/paths.ts";
import { Problem } from "../ui/states.tsx";
import { useAction } from "../ui/use-action.ts";

const CommentDialog = lazy(() => import("./dialogs/comment.tsx"));

interface Feedback {
  agentId: string;
  mayEdit: boolean;
  ratings: Rating[];
}

const FeedbackContext = createContext<Feedback | undefined>(undefined);

interface ProviderProps {
  conversationId: string;
  agentId: string;
  /** Only a conversation's owner is offered these. */
  isOffered: boolean;
  children: ReactNode;
}

export function FeedbackProvider({ conversationId, agentId, isOffered: enabled, children }: ProviderProps): ReactNode {
  const { data: ratings } = useQuery({
    queryKey: ["ratings", "own", conversationId],
    queryFn: () => api.ratings.own(conversationId),
    enabled,
  });
  const { data: agent } = useQuery({
    queryKey: ["agents", "feedback", agentId],
    queryFn: () => api.agents.get(agentId),
    enabled,
  });
  const mayEdit = agent?.permissions.can_write ?? false;
  const value = useMemo(
    () => (enabled ? { agentId, mayEdit, ratings: ratings ?? [] } : undefined),
    [enabled, agentId, mayEdit, ratings],
  );
  return <FeedbackContext value={value}>{children}</FeedbackContext>;
}

function Controls({
  runId,
  feedback: { agentId, mayEdit, ratings },
}: {
  runId: string;
  feedback: Feedback;
}): ReactNode {
  const [isCommenting, setCommenting] = useState(false);
  const rating = ratings.find(({ run_id }) => run_id === runId);
  const rate = useAction({
    async mutationFn(value: Rating["value"]) {
      const { comment, shared } = rating ?? {};
      await (value === rating?.value
        ? api.ratings.withdraw(runId)
        : api.ratings.rate(runId, { value, comment, shared }));
      await refresh("ratings");
    },
  });
  const save = useAction({ mutationFn: () => api.cases.fromRun({ run_id: runId }), onSuccess: () => refresh("cases") });
  const thumb = (value: Rating["value"], label: string, Icon: typeof ThumbsUp): ReactNode => (
    <ActionIcon
      size="sm"
      aria-label={label}
      title={label}
      aria-pressed={rating?.value === value}
      onClick={() => rate.mutate(value)}
    >
      <Icon fill={rating?.value === value ? "currentColor" : "none"} />
    </ActionIcon>
  );
  const error = rate.error ?? save.error;
  return (
    <>
      {thumb("up", "Good answer", ThumbsUp)}
      {thumb("down", "Bad answer", ThumbsDown)}
      {rating && (
        <ActionIcon size="sm" w="auto" px={4} fz="xs" onClick={() => setCommenting(true)}>
          Say more
        </ActionIcon>
      )}
      {mayEdit && !save.data && (
        <ActionIcon
          size="sm"
          aria-label="Save as a case"
          title="Save as a case"
          loading={save.isPending}
          onClick={() => save.mutate()}
        >
          <FlaskConical />
        </ActionIcon>
      )}
      {save.data && (
        <span role="status">
          <Link to={casesPath(agentId)}>Saved as a case.</Link> {save.data.warnings.join(" ")}
        </span>
      )}
      {error && (
        <div className="footnote-problem">
          <Problem error={error} />
        </div>
      )}
      <Suspense>
        {rating && isCommenting && <CommentDialog rating={rating} onClose={() => setCommenting(false)} />}
      </Suspense>
    </>
  );
}

export function FeedbackControls({ runId }: { runId: string }): ReactNode {
  const feedback = use(FeedbackContext);
  return feedback && <Controls runId={runId} feedback={feedback} />;
}
