import { Alert, Anchor, Button, Code, Stack, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, type SignInOptions } from "../api.ts";
import { forgetDrafts } from "../ui/drafts.ts";
import { useTitle } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Brand } from "./brand.tsx";

const HOME = import.meta.env.BASE_URL;
const SIGNED_OUT = "?signed-out";

/** Loads the page anew, so that nothing of this user's stays in memory. */
export async function signOut(): Promise<void> {
  await api.request("POST", "/api/auth/sign-out");
  forgetDrafts();
  location.assign(HOME + SIGNED_OUT);
}

export function Doorway({ children }: { children: ReactNode }): ReactNode {
  return (
    <main className="doorway">
      <Stack className="panel" p="xl" w="100%" maw={460}>
        <Brand />
        {children}
      </Stack>
    </main>
  );
}

export function SignIn(): ReactNode {
  const hasLeft = location.search === SIGNED_OUT;
  const title = hasLeft ? "You are signed out" : "Sign in";
  useTitle(title);
  const options = useQuery({
    queryKey: ["sign-in"],
    queryFn: () => api.request<SignInOptions>("GET", "/api/auth/options"),
  });
  const back = new URLSearchParams({ return_to: hasLeft ? HOME : location.pathname + location.search });
  return (
    <>
      <Title order={1}>{title}</Title>
      <Loaded query={options} compact>
        {({ oidc_url }) =>
          oidc_url ? (
            <Button component="a" href={`${oidc_url}?${back}`} size="md">
              Continue with single sign-on
            </Button>
          ) : (
            <>
              <Text size="sm">
                You sign in here with a one-time link. <Code>harness-engine dev</Code> prints one as it starts. For
                another, ask an admin to run this on the engine's host:
              </Text>
              <Code block className="plain-text">
                harness-engine users link you@example.com
              </Code>
            </>
          )
        }
      </Loaded>
    </>
  );
}

export function SessionEnded(): ReactNode {
  return (
    <Alert color="yellow" radius={0} p="sm" flex="none">
      Your session has ended.{" "}
      <Anchor href={HOME} target="_blank" c="inherit">
        Sign in again in a new tab
      </Anchor>
      , then come back: what you have typed is still here.
    </Alert>
  );
}
