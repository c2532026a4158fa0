import { Button } from "@mantine/core";
import { Download } from "lucide-react";
import type { ReactNode } from "react";

/** Downloads the answer of the API's route at `path`. */
export function CsvButton({ path, query }: { path: string; query: Record<string, string> }): ReactNode {
  const href = `${path}?${new URLSearchParams({ ...query, format: "csv" })}`;
  return (
    <Button component="a" href={href} download variant="default" leftSection={<Download />}>
      Download CSV
    </Button>
  );
}
