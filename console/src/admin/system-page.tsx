import { Alert, Button, Group, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import type { ReactNode } from "react";
import { api, type Descriptor, type HealthReport, refresh, type SchemaStatus } from "../api.ts";
import { Fold } from "../ui/fold.tsx";
import { count, dotted, inWords } from "../ui/format.ts";
import { useCatalog } from "../ui/lookups.ts";
import { Page } from "../ui/page.tsx";
import { Row } from "../ui/row.tsx";
import { Loaded, Problem } from "../ui/states.tsx";
import { Status } from "../ui/status.tsx";

function HarnessHealth({ harness }: { harness: Descriptor }): ReactNode {
  const { id, display_name, sdk_versions, operator_action } = harness;
  const { data: health, error } = useQuery({
    queryKey: ["system", "health", id],
    queryFn: () => api.request<HealthReport>("GET", `/api/harness-engine/harnesses/${id}/health`),
  });
  const { availability, certification } = health ?? harness;
  const packages = Object.entries(sdk_versions).map(([name, version]) => `${name} ${version ?? "missing"}`);
  return (
    <Row
      title={display_name}
      badges={
        <>
          <Status is={availability} />
          <Status is={certification} />
        </>
      }
      description={dotted(
        health && `${health.capacity.active} of ${count(health.capacity.limit, "run")} on this replica`,
        ...packages,
      )}
    >
      <Group gap={6}>
        {health?.checks.map(({ name, status }) => (
          <Status key={name} is={status} label={`${inWords(name)}: ${status}`} />
        ))}
        <Text size="sm">{operator_action}</Text>
        <Problem error={error} />
      </Group>
    </Row>
  );
}

function Schema({ schema: { store, status, problems, migrations } }: { schema: SchemaStatus }): ReactNode {
  const applied = migrations.filter((migration) => migration.applied);
  const summary = (
    <>
      <strong>{store === "sqlite" ? "SQLite" : "MongoDB"}</strong>
      <Status is={status} />
      {applied.length} of {count(migrations.length, "migration")} applied
    </>
  );
  return (
    <>
      {problems.map((problem) => (
        <Alert key={problem} color="yellow" p="sm">
          {problem}
        </Alert>
      ))}
      <div className="panel">
        <Fold summary={summary} open={status !== "healthy"}>
          <ul className="rows">
            {migrations.map(({ id, description, applied }) => (
              <Row
                key={id}
                title={id}
                description={description}
                badges={<Status is={applied ? "applied" : "pending"} />}
              />
            ))}
          </ul>
        </Fold>
      </div>
    </>
  );
}

export function SystemPage(): ReactNode {
  const catalog = useCatalog();
  const schema = useQuery({
    queryKey: ["system", "schema"],
    queryFn: () => api.request<SchemaStatus>("GET", "/api/admin/schema"),
  });
  const check = (
    <Button
      variant="default"
      leftSection={<RefreshCw />}
      loading={schema.isRefetching}
      onClick={() => refresh("system", "catalog")}
    >
      Check again
    </Button>
  );
  return (
    <Page
      title="System"
      description="Whether each harness can run, and whether the database fits this release."
      actions={check}
    >
      <Loaded query={schema}>
        {(status) => (
          <>
            <Title order={2}>Harnesses</Title>
            <Loaded query={catalog}>
              {({ harnesses }) => (
                <ul className="panel rows">
                  {harnesses.map((harness) => (
                    <HarnessHealth key={harness.id} harness={harness} />
                  ))}
                </ul>
              )}
            </Loaded>
            <Title order={2}>Schema</Title>
            <Schema schema={status} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
