// What stands in for content that is loading, missing or out of reach.
import { Alert, Button, EmptyState, Skeleton, Stack } from "@mantine/core";
import { CircleAlert, CloudOff, Lock, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { hasStatus } from "../api.ts";
import { inPlainWords } from "./faults.ts";

export interface EmptyProps {
  icon: LucideIcon;
  title: string;
  description?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon, children, ...words }: EmptyProps): ReactNode {
  return (
    <EmptyState icon={<Icon />} withIndicatorBackground py={48} px="md" {...words}>
      {children && <EmptyState.Actions>{children}</EmptyState.Actions>}
    </EmptyState>
  );
}

export function Loading({ rows = 3, height = 56 }: { rows?: number; height?: number }): ReactNode {
  return (
    <Stack gap="xs" role="status" aria-label="Loading" aria-busy>
      {[...Array(rows).keys()].map((row) => (
        <Skeleton key={row} height={height} />
      ))}
    </Stack>
  );
}

interface ProblemProps {
  error: Error | null | undefined;
  title?: string;
  retry?(): unknown;
}

/** A failure beside content that stays. */
export function Problem({ error, title, retry }: ProblemProps): ReactNode {
  if (!error) return null;
  return (
    <Alert color="red" icon={<CircleAlert />} title={title} p="sm" flex="none">
      <div>{inPlainWords(error)}</div>
      {retry && (
        <Button size="compact-sm" variant="default" mt="xs" onClick={() => retry()}>
          Try again
        </Button>
      )}
    </Alert>
  );
}

/** A failure in the place of content. */
function Failure({ error, retry }: { error: Error; retry(): unknown }): ReactNode {
  const description = inPlainWords(error);
  return (
    <div role="alert">
      {hasStatus(error, 403, 404) ? (
        <Empty icon={Lock} title="This does not exist, or is not shared with you" description={description} />
      ) : (
        <Empty icon={CloudOff} title="This could not be loaded" description={description}>
          <Button variant="default" onClick={() => retry()}>
            Try again
          </Button>
        </Empty>
      )}
    </div>
  );
}

export interface Loadable<Data> {
  data: Data | undefined;
  error: Error | null;
  refetch(): unknown;
}

interface LoadedProps<Data> {
  query: Loadable<Data>;
  /** For a part of a page, which gets a smaller placeholder and error. */
  compact?: boolean;
  children(data: Data): ReactNode;
}

export function Loaded<Data>({ query: { data, error, refetch }, compact, children }: LoadedProps<Data>): ReactNode {
  if (data !== undefined) return children(data);
  if (!error) return compact ? <Loading rows={2} height={32} /> : <Loading />;
  return compact ? <Problem error={error} retry={refetch} /> : <Failure error={error} retry={refetch} />;
}
