import { Button } from "@mantine/core";
import { ThumbsUp } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useParams } from "react-router";
import { api, type Rating, refresh } from "../api.ts";
import { dotted, relativeTime } from "../ui/format.ts";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { casesPath } from "../ui/paths.ts";
import { Row } from "../ui/row.tsx";
import { Problem } from "../ui/states.tsx";
import { useAction } from "../ui/use-action.ts";
import { Warnings } from "../ui/warnings.tsx";

const EMPTY = { icon: ThumbsUp, title: "No ratings yet", description: "Users rate an answer below it, in their chat." };

function RatingRow({
  rating: { run_id, value, comment, shared, agent_version, created_at },
}: {
  rating: Rating;
}): ReactNode {
  const { mutate, data, error, isPending } = useAction({
    mutationFn: () => api.cases.fromRun({ run_id }),
    onSuccess: () => refresh("cases"),
  });
  const action = data ? (
    <Link to={casesPath(data.agent_id)}>Saved as a case</Link>
  ) : (
    <Button size="xs" variant="default" loading={isPending} onClick={() => mutate()}>
      Save as a case
    </Button>
  );
  return (
    <Row
      title={value === "up" ? "Good answer" : "Bad answer"}
      description={dotted(`Version ${agent_version}`, relativeTime(created_at), !shared && "not shared")}
      actions={shared && action}
    >
      {comment && <div className="plain-text">{comment}</div>}
      {data && data.warnings.length > 0 && <Warnings warnings={data.warnings} />}
      <Problem error={error} />
    </Row>
  );
}

export function RatingsPage(): ReactNode {
  const { id = "" } = useParams();
  const list = useList(["ratings", id], ({ page }) => api.ratings.list({ page, agent_id: id }));
  return (
    <Page title={`Ratings of ${id}`} description="A turn can become a case if its user has shared it.">
      <Listing list={list} empty={EMPTY}>
        {(rating) => <RatingRow key={rating.run_id} rating={rating} />}
      </Listing>
    </Page>
  );
}
