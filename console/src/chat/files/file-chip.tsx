import { ActionIcon } from "@mantine/core";
import { useIntersection } from "@mantine/hooks";
import { FileText, FileWarning, X } from "lucide-react";
import { lazy, type ReactNode, Suspense, useState } from "react";
import { type FileSource, isPicture } from "./contents.ts";
import { useContents, usePictureAddress } from "./use-contents.ts";

const Preview = lazy(() => import("./preview.tsx"));

function Picture({ source, type }: { source: FileSource; type: string }): ReactNode {
  const address = usePictureAddress(useContents(source).data, type);
  return address && <img src={address} alt="" />;
}

/** It is fetched once it comes into sight, since a long conversation may have many pictures. */
function Thumbnail(props: { source: FileSource; type: string }): ReactNode {
  const { ref, entry } = useIntersection();
  const [wasSeen, setSeen] = useState(false);
  if (entry?.isIntersecting && !wasSeen) setSeen(true);
  return (
    <span ref={ref} className="thumbnail">
      {wasSeen && <Picture {...props} />}
    </span>
  );
}

interface Props {
  file: { name: string | null; mime_type: string };
  /** Missing if there are no bytes to show. */
  source?: FileSource;
  fault?: string;
  onRemove?(): void;
}

/** One item of a list of class `file-chips`. It opens a preview. */
export function FileChip({ file, source, fault, onRemove }: Props): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const [name, type] = [file.name ?? file.mime_type, file.mime_type];
  return (
    <li className="panel file-chip">
      {source ? (
        <button type="button" aria-label={`Preview ${name}`} title={name} onClick={() => setOpen(true)}>
          {isPicture(type) ? <Thumbnail source={source} type={type} /> : <FileText />}
          <span className="file-name">{name}</span>
        </button>
      ) : (
        <div>
          {fault ? <FileWarning /> : <FileText />}
          <span>
            {name}
            {fault && <small>{fault}</small>}
          </span>
        </div>
      )}
      {onRemove && (
        <ActionIcon size="sm" aria-label={`Remove ${name}`} title="Remove" onClick={onRemove}>
          <X />
        </ActionIcon>
      )}
      <Suspense>
        {isOpen && source && <Preview name={name} type={type} source={source} onClose={() => setOpen(false)} />}
      </Suspense>
    </li>
  );
}
