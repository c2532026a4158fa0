import { Button } from "@mantine/core";
import { Compass, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { Page } from "../ui/page.tsx";
import { Empty } from "../ui/states.tsx";

export function NotFound(): ReactNode {
  return (
    <Page title="Page not found">
      <Empty icon={Compass} title="There is nothing at this address">
        <Button component={Link} to="/">
          Start a chat
        </Button>
      </Empty>
    </Page>
  );
}

/** Most often a page's code is gone, because the engine was upgraded while this tab was open. */
export function Crash(): ReactNode {
  return (
    <Page title="Something went wrong">
      <Empty icon={TriangleAlert} title="This page could not be shown" description="The console may have been updated.">
        <Button onClick={() => location.reload()}>Reload</Button>
      </Empty>
    </Page>
  );
}
