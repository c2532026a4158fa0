import { Button, FileButton, Stack, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Upload } from "lucide-react";
import type { ReactNode } from "react";
import type { SkillFields } from "../api.ts";
import { base64Of } from "../ui/base64.ts";
import { binder } from "../ui/bind.ts";
import { ItemList } from "../ui/item-list.tsx";
import { Problem } from "../ui/states.tsx";

type Files = NonNullable<SkillFields["binary_files"]>;

const encode = async (file: File): Promise<Files[number]> => ({
  path: file.name,
  size: file.size,
  base64: await base64Of(file),
});

/** A skill's files that are not edited as text. They can be added, moved and removed. */
export function BinaryFiles({ files, onChange }: { files: Files; onChange(files: Files): void }): ReactNode {
  const { mutate, error, isPending } = useMutation({
    mutationFn: (chosen: File[]) => Promise.all(chosen.map(encode)),
    onSuccess: (added) => onChange([...files, ...added]),
  });
  return (
    <Stack gap="xs">
      <ItemList noun="binary file" items={files} onChange={onChange}>
        {(file, change) => (
          <TextInput
            label="Path"
            description={`${file.size?.toLocaleString()} bytes, kept as they are.`}
            className="monospace"
            required
            {...binder(file, change)("path")}
          />
        )}
      </ItemList>
      <div>
        <FileButton multiple onChange={mutate} inputProps={{ "aria-label": "Files to upload" }}>
          {(props) => (
            <Button size="xs" variant="default" leftSection={<Upload />} loading={isPending} {...props}>
              Upload files
            </Button>
          )}
        </FileButton>
      </div>
      <Problem error={error} />
    </Stack>
  );
}
