import { useQuery } from "@tanstack/react-query";
import { useEffect, useId, useState } from "react";
import type { Loadable } from "../../ui/states.tsx";
import { type FileSource, readContents } from "./contents.ts";

/** The source must stay the same for as long as the component lives. */
export function useContents(source: FileSource): Loadable<Blob> {
  // A draft's bytes would make a key of megabytes, which is hashed at each render.
  const own = useId();
  return useQuery({
    queryKey: ["attachments", "data" in source ? own : source],
    queryFn: () => readContents(source),
    staleTime: Infinity,
    gcTime: 0,
  });
}

/** An address for an `img`, for as long as the component lives. */
export function usePictureAddress(contents: Blob | undefined, type: string): string | undefined {
  const [address, setAddress] = useState<string>();
  useEffect(() => {
    if (!contents) return;
    const made = URL.createObjectURL(new Blob([contents], { type }));
    setAddress(made);
    return () => URL.revokeObjectURL(made);
  }, [contents, type]);
  return address;
}
