import "./chat.css";
import { Group } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { ClipboardList, ShieldQuestion } from "lucide-react";
import type { ReactNode } from "react";
import type { InterruptView, ResumeData } from "../api.ts";
import { Problem } from "../ui/states.tsx";
import { Approvals } from "./approvals.tsx";
import { InputForm } from "./input-form.tsx";

interface Props {
  interrupt: InterruptView;
  disabled?: boolean;
  answer(data: ResumeData): Promise<unknown>;
}

/** What a paused agent waits for: decisions on its calls, or a form. */
export function InterruptCard({ interrupt, disabled, answer }: Props): ReactNode {
  const { mutate, isPending, error } = useMutation({ mutationFn: answer });
  const isForm = interrupt.interrupt_type === "form_input";
  const title = `${interrupt.agent} needs your ${isForm ? "input" : "approval"}`;
  return (
    <fieldset className="panel interrupt" aria-label={title} disabled={disabled || isPending}>
      <Group gap="xs" wrap="nowrap" fw={600} fz="sm">
        {isForm ? <ClipboardList /> : <ShieldQuestion />}
        {title}
      </Group>
      {isForm ? (
        <InputForm prompt={interrupt.prompt} fields={interrupt.fields} answer={mutate} />
      ) : (
        <Approvals calls={interrupt.tool_approvals} answer={mutate} />
      )}
      <Problem error={error} />
    </fieldset>
  );
}
