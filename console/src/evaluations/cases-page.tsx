import { Button } from "@mantine/core";
import { FlaskConical, Play, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useParams } from "react-router";
import { api, type Case } from "../api.ts";
import { DeleteButton } from "../ui/delete-button.tsx";
import { EditButton } from "../ui/edit-button.tsx";
import { dotted } from "../ui/format.ts";
import { Listing, useList } from "../ui/listing.tsx";
import { Page } from "../ui/page.tsx";
import { agentPath } from "../ui/paths.ts";
import { Row } from "../ui/row.tsx";
import { CaseDialog } from "./case-dialog.tsx";
import { RunDialog } from "./run-dialog.tsx";

const EMPTY = {
  icon: FlaskConical,
  title: "No cases yet",
  description: "Write one, or save an answer in a chat as one.",
};

export function CasesPage(): ReactNode {
  const { id = "" } = useParams();
  const list = useList(["cases", id], ({ page }) => api.cases.list({ page, agent_id: id }));
  const [open, setOpen] = useState<Case | "new" | "run">();
  const close = (): void => setOpen(undefined);
  const actions = (
    <>
      <Button component={Link} to={`${agentPath(id)}/ratings`} variant="default">
        Ratings
      </Button>
      <Button variant="default" leftSection={<Plus />} onClick={() => setOpen("new")}>
        New case
      </Button>
      <Button leftSection={<Play />} disabled={!list.query.data?.total} onClick={() => setOpen("run")}>
        Run the cases
      </Button>
    </>
  );
  return (
    <Page
      title={`Cases of ${id}`}
      description="Each is a message, what the tools answer, and what is expected."
      actions={actions}
    >
      <Listing list={list} empty={EMPTY}>
        {(one) => (
          <Row
            key={one.name}
            title={one.name}
            description={dotted(Object.keys(one.expect ?? {}).join(", ") || "No checks", one.message.slice(0, 300))}
            actions={
              <>
                <EditButton name={one.name} onClick={() => setOpen(one)} />
                <DeleteButton
                  name={one.name}
                  consequence="Earlier evaluations keep their copy."
                  changes={["cases"]}
                  remove={() => api.cases.delete(id, one.name)}
                />
              </>
            }
          />
        )}
      </Listing>
      {open === "run" && <RunDialog agentId={id} onClose={close} />}
      {open && open !== "run" && <CaseDialog agentId={id} stored={open === "new" ? undefined : open} onClose={close} />}
    </Page>
  );
}
