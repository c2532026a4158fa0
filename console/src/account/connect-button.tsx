import { Button } from "@mantine/core";
import type { ReactNode } from "react";
import { api, type Connect, refresh } from "../api.ts";
import { Problem } from "../ui/states.tsx";
import { useAction } from "../ui/use-action.ts";

/** Sends the browser to the authorization server, unless the account is connected already. */
export function ConnectButton({ to, label }: { to: Connect; label: string }): ReactNode {
  const { mutate, isPending, error } = useAction({
    async mutationFn() {
      const { authorization_url, turn } = await api.connections.connect(to);
      if (authorization_url) return location.assign(authorization_url);
      await refresh("approvals", "connections", "probe");
      if (turn?.error) throw new Error(turn.error);
    },
  });
  return (
    <>
      {error && (
        <div style={{ width: "100%" }}>
          <Problem error={error} />
        </div>
      )}
      <Button size="xs" loading={isPending} onClick={() => mutate()}>
        {label}
      </Button>
    </>
  );
}
