import { Anchor, Button } from "@mantine/core";
import { Inbox } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import { type Approval, api, type ResumeData, refresh } from "../api.ts";
import { InterruptCard } from "../chat/interrupt-card.tsx";
import { type LateAnswer, TooLate } from "../chat/too-late.tsx";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { chatPath } from "../ui/paths.ts";
import { Row } from "../ui/row.tsx";
import { Time } from "../ui/time.tsx";

type Late = LateAnswer & { chat: string };

interface Props {
  approval: Approval;
  onTooLate(late: Late): void;
}

function Waiting({ approval: { run, interrupt }, onTooLate }: Props): ReactNode {
  const { agent_id, conversation_id } = run;
  const chat = chatPath(conversation_id, agent_id);
  async function answer(resume_data: ResumeData): Promise<void> {
    await api.runs
      .resume({ agent_id, conversation_id, interrupt_id: interrupt.interrupt_id, resume_data })
      .finally(() => refresh("approvals", "conversations"));
  }
  return (
    <Row
      title={run.conversation_title ?? conversation_id}
      description={
        <>
          Asked <Time at={run.updated_at} />
        </>
      }
      actions={
        <Button component={Link} to={chat} size="xs" variant="default">
          Open chat
        </Button>
      }
    >
      <InterruptCard interrupt={interrupt} answer={answer} onTooLate={(late) => onTooLate({ ...late, chat })} />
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
    <Page title="Approvals" description="Calls and forms that wait for you, from all your conversations.">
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
