import { randomId } from "@engine/client/random-id.ts";
import { TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { useNavigate } from "react-router";
import { api, type Variant } from "../api.ts";
import { binder } from "../ui/bind.ts";
import { FormDialog } from "../ui/form-dialog.tsx";
import { dotted } from "../ui/format.ts";
import { evaluationPath } from "../ui/paths.ts";
import { useDraft } from "../ui/use-draft.ts";

const BLANK = { version: "", model: "", harness: "", repeats: "1", max_usd: "10" };

/** The live version, and beside it whatever was filled in. */
function variantsOf({ version, model, harness }: typeof BLANK): Variant[] {
  const [provider = "", ...id] = model.split("/");
  const config = {
    ...(model && { model: { provider, id: id.join("/") } }),
    ...(harness && { harness: { id: harness } }),
  };
  const label = dotted(version && `version ${version}`, model, harness);
  const other = {
    label,
    version: version ? Number(version) : undefined,
    config: model || harness ? config : undefined,
  };
  return label ? [{}, other] : [{}];
}

export function RunDialog({ agentId, onClose }: { agentId: string; onClose(): void }): ReactNode {
  const navigate = useNavigate();
  const draft = useDraft(`evaluate ${agentId}`, BLANK);
  // If an answer is lost, pressing the button again starts no second evaluation.
  const [client_request_id] = useState(randomId);
  async function start(): Promise<void> {
    const { repeats, max_usd } = draft.value;
    const sizes = { repeats: Number(repeats), max_usd: Number(max_usd) };
    const { id } = await api.evaluations.start({
      agent_id: agentId,
      variants: variantsOf(draft.value),
      ...sizes,
      client_request_id,
    });
    await navigate(evaluationPath(id));
  }
  const bind = binder(draft.value, draft.change);
  return (
    <FormDialog
      title="Run the cases"
      action="Run"
      changes={["evaluations"]}
      draft={draft}
      submit={start}
      onClose={onClose}
    >
      <div>They run on the live version, with no real tool. To compare it with something, say how that differs.</div>
      <TextInput label="Version" type="number" min={1} {...bind("version")} />
      <TextInput label="Model" placeholder="provider/id" {...bind("model")} />
      <TextInput label="Harness" placeholder="native" {...bind("harness")} />
      <TextInput label="Repeats" type="number" min={1} max={50} required {...bind("repeats")} />
      <TextInput label="Cost limit, in US dollars" type="number" step="any" min={0} required {...bind("max_usd")} />
    </FormDialog>
  );
}
