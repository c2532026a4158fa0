import { Anchor, Button } from "@mantine/core";
import { Inbox } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import { type Approval, api } from "../api.ts";
import { InterruptCard } from "../chat/interrupt-card.tsx";
import { type LateAnswer, TooLate } from "../chat/too-late.tsx";
import { useMe } from "../shell/session.tsx";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { chatPath, runPath } from "../ui/paths.ts";
import { Row } from "../ui/row.tsx";
import { Time } from "../ui/time.tsx";
import { answerTo } from "./answer.ts";
import { ApprovalContext } from "./approval-context.tsx";

type Late = LateAnswer & { chat: string };

interface Props {
  approval: Approval;
  onTooLate(late: Late): void;
}

function Waiting({ approval, onTooLate }: Props): ReactNode {
  const { run, interrupt } = approval;
  const { agent_id, conversation_id, run_id } = run;
  // An approver may read the turn that asks, but not its conversation.
  const isOthers = useMe().subject !== run.owner_subject;
  const chat = isOthers ? `/approvals/${run_id}` : chatPath(conversation_id, agent_id);
  return (
    <Row
      title={run.conversation_title ?? (isOthers ? interrupt.agent : conversation_id)}
      description={
        <>
          Asked <Time at={run.updated_at} />
        </>
      }
      actions={
        <Button component={Link} to={isOthers ? runPath(run_id) : chat} size="xs" variant="default">
          {isOthers ? "See its steps" : "Open chat"}
        </Button>
      }
    >
      {isOthers && <ApprovalContext approval={approval} />}
      <InterruptCard
        interrupt={interrupt}
        answer={answerTo(approval)}
        onTooLate={(late) => onTooLate({ ...late, chat })}
      />
    </Row>
  );
}

export function ApprovalsPage(): ReactNode {
  const list = useList("approvals", api.approvals, 10_000);
  const [late, setLate] = useState<Late>();
  const empty = {
    icon: Inbox,
    title: "Nothing waits for you",
    description: "When an agent needs a decision or a form filled in, it shows here.",
  };
  return (
    <Page title="Approvals" description="Calls and forms that wait for you, as their requester or as an approver.">
      {late && (
        <TooLate late={late} onClose={() => setLate(undefined)}>
          <Anchor component={Link} to={late.chat} inherit underline="always">
            See what happened
          </Anchor>
        </TooLate>
      )}
      <Listing list={list} empty={empty}>
        {(approval) => <Waiting key={approval.interrupt.interrupt_id} approval={approval} onTooLate={setLate} />}
      </Listing>
    </Page>
  );
}
