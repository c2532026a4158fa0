import { parseModelName } from "@engine/domain/model.ts";
import { Button, Group, Text, Textarea, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { type AllowedModelList, ApiError, api } from "../api.ts";
import { useMe } from "../shell/session.tsx";
import { binder } from "../ui/bind.ts";
import { FormDialog } from "../ui/form-dialog.tsx";
import { Loaded } from "../ui/states.tsx";
import { useDraft, useOpenDialog } from "../ui/use-draft.ts";

const namesOf = ({ models }: AllowedModelList): string[] =>
  models?.map(({ provider, id }) => `${provider}/${id}`) ?? [];

function parseList(text: string): AllowedModelList["models"] {
  const models = (text.match(/[^\s,]+/g) ?? []).map((name) => {
    const model = parseModelName(name);
    if (model) return model;
    throw new ApiError(400, `Write '${name}' as provider/model.`, { body: { field: "models" } });
  });
  return models.length > 0 ? models : null;
}

function ListDialog({ list, onClose }: { list: AllowedModelList; onClose(): void }): ReactNode {
  const draft = useDraft("allowed models", { models: namesOf(list).join("\n") });
  const save = (): Promise<unknown> => api.allowedModels.set(parseList(draft.value.models));
  return (
    <FormDialog title="Allowed models" action="Save" changes={["models"]} draft={draft} submit={save} onClose={onClose}>
      {(error) => (
        <Textarea
          label="Models"
          description="One a line. A final * matches any ending. With none, every model is allowed. An agent on any other model stops working."
          placeholder={"openai/gpt-5*\nanthropic-claude/claude-sonnet-4-5"}
          autosize
          minRows={4}
          spellCheck={false}
          data-autofocus
          {...binder(draft.value, draft.change, error)("models")}
        />
      )}
    </FormDialog>
  );
}

export function AllowedModels(): ReactNode {
  const { is_admin } = useMe();
  const query = useQuery({ queryKey: ["models", "allowed"], queryFn: api.allowedModels.get });
  const [isEditing, setEditing] = useOpenDialog<true>("allowed models");
  return (
    <>
      <Group justify="space-between" mt="md">
        <Title order={2}>Allowed models</Title>
        {is_admin && (
          <Button size="xs" variant="default" onClick={() => setEditing(true)}>
            Edit the list
          </Button>
        )}
      </Group>
      <Loaded query={query} compact>
        {(list) => (
          <>
            <Text size="sm" c="dimmed">
              {list.models ? namesOf(list).join(", ") || "None." : "Agents and overrides can name any model."}
            </Text>
            {isEditing && <ListDialog list={list} onClose={() => setEditing(undefined)} />}
          </>
        )}
      </Loaded>
    </>
  );
}
