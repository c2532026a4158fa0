import { Button, Group, Stack, Text } from "@mantine/core";
import { Download } from "lucide-react";
import { type ReactNode, Suspense, use, useMemo } from "react";
import { CodeBlock } from "../../markdown/code-block.tsx";
import { Dialog } from "../../ui/form-dialog.tsx";
import { Loaded } from "../../ui/states.tsx";
import { download, type FileSource, isPicture, isText } from "./contents.ts";
import { useContents, usePictureAddress } from "./use-contents.ts";

interface Shown {
  name: string;
  type: string;
}

function TextContents({ name, text }: { name: string; text: Promise<string> }): ReactNode {
  return <CodeBlock label="Content" language={/\.(\w+)$/.exec(name)?.[1]} code={use(text)} />;
}

/** A picture or a text is shown. Any file can be downloaded. */
export function FileContents({ name, type, contents }: Shown & { contents: Blob }): ReactNode {
  const picture = usePictureAddress(isPicture(type) ? contents : undefined, type);
  const text = useMemo(() => (isText(type) ? contents.text() : undefined), [type, contents]);
  return (
    <Stack gap="xs">
      {picture && <img className="file-picture" src={picture} alt={name} />}
      <Suspense>{text && <TextContents name={name} text={text} />}</Suspense>
      {!isPicture(type) && !text && <Text size="sm">This kind of file cannot be shown here.</Text>}
      <Group>
        <Button size="xs" variant="default" leftSection={<Download />} onClick={() => download(name, contents)}>
          Download
        </Button>
      </Group>
    </Stack>
  );
}

export default function Preview({
  source,
  onClose,
  ...file
}: Shown & { source: FileSource; onClose(): void }): ReactNode {
  return (
    <Dialog title={file.name} size="xl" onClose={onClose}>
      <Loaded query={useContents(source)} compact>
        {(contents) => <FileContents {...file} contents={contents} />}
      </Loaded>
    </Dialog>
  );
}
