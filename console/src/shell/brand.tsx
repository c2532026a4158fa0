import { Group } from "@mantine/core";
import type { ReactNode } from "react";
import icon from "../icon.svg?no-inline";

export function Brand(): ReactNode {
  return (
    <Group gap={10} fw={650} wrap="nowrap">
      <img src={icon} alt="" width={26} height={26} />
      Harness Engine
    </Group>
  );
}
