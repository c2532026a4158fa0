import { Button, NativeSelect, Text } from "@mantine/core";
import { Bell } from "lucide-react";
import type { ReactNode } from "react";
import { api, type DeliveryView, refresh } from "../api.ts";
import { count, dotted, inWords } from "../ui/format.ts";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { Problem } from "../ui/states.tsx";
import { Status } from "../ui/status.tsx";
import { Time } from "../ui/time.tsx";
import { useAction } from "../ui/use-action.ts";

const STATUSES = ["pending", "delivered", "failed"].map((value) => ({ value, label: inWords(value) }));

function Delivery({ delivery }: { delivery: DeliveryView }): ReactNode {
  const { id, title, status, url, attempts, error, created_at, next_attempt_at } = delivery;
  const resend = useAction({
    mutationFn: () => api.notifications.resend(id),
    onSuccess: () => refresh("notifications"),
  });
  return (
    <Row
      title={title}
      badges={<Status is={status} />}
      description={
        <>
          <Time at={created_at} /> · {dotted(count(attempts, "attempt"), url)}
        </>
      }
      actions={
        <Button size="xs" variant="default" loading={resend.isPending} onClick={() => resend.mutate()}>
          Resend
        </Button>
      }
    >
      {error && (
        <Text size="sm" mt={4}>
          {error}. {next_attempt_at && `It is tried again at ${new Date(next_attempt_at).toLocaleString()}.`}
        </Text>
      )}
      <Problem error={resend.error} />
    </Row>
  );
}

export function NotificationsPage(): ReactNode {
  const list = useList("notifications", api.notifications.list, 5000);
  const empty = {
    icon: Bell,
    title: "No notifications yet",
    description: "Add one to an agent, under Advanced in its editor.",
  };
  return (
    <Page
      title="Notifications"
      description="What the agents, MCP servers and budgets that you may edit have sent in the last 7 days."
    >
      <NativeSelect
        label="Status"
        maw={200}
        value={list.filters.status ?? ""}
        data={[{ value: "", label: "Any" }, ...STATUSES]}
        onChange={({ target }) => list.set("status", target.value)}
      />
      <Listing list={list} empty={empty}>
        {(delivery) => <Delivery key={delivery.id} delivery={delivery} />}
      </Listing>
    </Page>
  );
}
