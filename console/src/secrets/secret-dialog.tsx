import { NativeSelect, PasswordInput, TagsInput, Textarea, TextInput } from "@mantine/core";
import type { ClipboardEvent, ReactNode } from "react";
import { ApiError, api, type SecretView } from "../api.ts";
import { binder } from "../ui/bind.ts";
import { fieldError } from "../ui/faults.ts";
import { FormDialog } from "../ui/form-dialog.tsx";
import { useOwnTeams } from "../ui/lookups.ts";
import { useDraft } from "../ui/use-draft.ts";
import { allSecrets, CHANGED_BY_SECRETS } from "./lookups.ts";

interface Props {
  /** The one whose value is replaced. Left out, a new one is made. */
  secret?: SecretView;
  onClose(): void;
}

export function SecretDialog({ secret, onClose }: Props): ReactNode {
  const teams = useOwnTeams();
  const initial = { name: secret?.name ?? "", team: secret?.team ?? "", hosts: secret?.hosts ?? [], value: "" };
  // The value is never written to the browser's storage.
  const draft = useDraft(`secret ${initial.team}/${initial.name}`, initial, (typed) => ({ ...typed, value: "" }));
  const { value, hosts } = draft.value;
  const [name, team] = [draft.value.name.trim(), draft.value.team || undefined];

  async function save(): Promise<void> {
    // The API would replace it, and the old value could not be had back.
    if (!secret && (await allSecrets(name)).some((one) => one.name === name && one.team === team && !one.user)) {
      const error = "There is already a secret with this name. Replace its value from the list.";
      throw new ApiError(409, error, { body: { field: "name" } });
    }
    await api.secrets.set(name, { value, team, hosts });
  }

  /** A password field would drop the line breaks of a private key. */
  function keepLines(event: ClipboardEvent): void {
    const pasted = event.clipboardData.getData("text");
    if (!pasted.trim().includes("\n")) return;
    event.preventDefault();
    draft.change({ value: pasted });
  }

  const title = secret ? `Replace the value of ${secret.name}` : "New secret";
  return (
    <FormDialog title={title} action="Save" changes={CHANGED_BY_SECRETS} draft={draft} submit={save} onClose={onClose}>
      {(error) => {
        const bind = binder(draft.value, draft.change, error);
        const valueProps = {
          label: "Value",
          description: "Nobody can read it back.",
          required: true,
          ...bind("value"),
        };
        return (
          <>
            {!secret && (
              <div className="inputs">
                <TextInput label="Name" placeholder="github" required data-autofocus {...bind("name")} />
                <NativeSelect
                  label="Owner"
                  data={[
                    { value: "", label: "Only me" },
                    ...teams.map(({ slug, name }) => ({ value: slug, label: name })),
                  ]}
                  {...bind("team")}
                />
              </div>
            )}
            {value.includes("\n") ? (
              <Textarea className="monospace" autosize maxRows={6} spellCheck={false} autoFocus {...valueProps} />
            ) : (
              <PasswordInput autoComplete="off" data-autofocus={secret && true} onPaste={keepLines} {...valueProps} />
            )}
            <TagsInput
              label="Only for these hosts"
              description="Press Enter after each. With none, anyone who may use it chooses where it is sent."
              placeholder="api.example.com"
              value={hosts}
              error={fieldError(error, "hosts")}
              onChange={(next) => draft.change({ hosts: next })}
            />
          </>
        );
      }}
    </FormDialog>
  );
}
