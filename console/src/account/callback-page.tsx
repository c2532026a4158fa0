// Where an authorization server sends the browser back to.
import { Alert, Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link, Navigate, useSearchParams } from "react-router";
import { api, type ConnectOutcome } from "../api.ts";
import { Page } from "../ui/page.tsx";
import { chatPath } from "../ui/paths.ts";
import { Loaded, Problem } from "../ui/states.tsx";

function WayOn({ to, label }: { to: string; label: string }): ReactNode {
  return (
    <Button component={Link} to={to} replace variant="default" mr="auto">
      {label}
    </Button>
  );
}

function Outcome({ outcome: { turn } }: { outcome: ConnectOutcome }): ReactNode {
  const path = turn ? chatPath(turn.conversation_id, turn.agent_id) : "/connections";
  if (!turn?.error) return <Navigate replace to={path} />;
  return (
    <>
      <Alert color="yellow" title="Your account is connected, but the turn did not go on">
        {turn.error}
      </Alert>
      <WayOn to={path} label="Open the chat" />
    </>
  );
}

export function CallbackPage(): ReactNode {
  const { state = "", code, iss, error } = Object.fromEntries(useSearchParams()[0]);
  // A code can be used once, so this is never asked again.
  const query = useQuery({
    queryKey: ["consent", state],
    queryFn: () => api.connections.finish({ state, code, iss, error }),
    staleTime: Infinity,
    retry: false,
    refetchOnWindowFocus: false,
    refetchOnReconnect: false,
  });
  return (
    <Page title="Connect an account">
      {query.error ? (
        <>
          <Problem error={query.error} />
          <WayOn to="/approvals" label="See what waits for you" />
        </>
      ) : (
        <Loaded query={query}>{(outcome) => <Outcome outcome={outcome} />}</Loaded>
      )}
    </Page>
  );
}
