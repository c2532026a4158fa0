import { Alert } from "@mantine/core";
import { TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

export function Warnings({ warnings }: { warnings: string[] }): ReactNode {
  return (
    <Alert color="yellow" role="note" icon={<TriangleAlert />} p="xs" className="plain-text">
      {warnings.join("\n")}
    </Alert>
  );
}
