import { Group, Loader } from "@mantine/core";
import { type ReactNode, useEffect, useState } from "react";
import type { Part } from "../api.ts";

/** A shorter silence is usual. */
const NOTABLE_SECONDS = 10;

const isCalling = (part: Part): boolean => part.kind === "tool" && !part.result;

/** Shows that a turn is under way, and how long it has been since anything happened. */
export function Working({ parts }: { parts: Part[] }): ReactNode {
  const [silence, setSilence] = useState({ parts, seconds: 0 });
  useEffect(() => {
    const since = Date.now();
    const timer = setInterval(() => setSilence({ parts, seconds: Math.round((Date.now() - since) / 1000) }), 1000);
    return () => clearInterval(timer);
  }, [parts]);
  const seconds = silence.parts === parts ? silence.seconds : 0;
  return (
    <Group gap="xs" c="dimmed" fz="xs">
      <Loader type="dots" size="sm" color="gray" />
      {seconds >= NOTABLE_SECONDS && `No word from the ${parts.some(isCalling) ? "tool" : "model"} for ${seconds} s`}
    </Group>
  );
}
