import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import type { Settings } from "../settings/settings.ts";

/** Also bounds how long a collector that is down can hold up a shutdown. */
const timeoutMillis = 3000;

export function createExporters(settings: Settings): OTLPTraceExporter[] {
  const { OTEL_EXPORTER_OTLP_ENDPOINT: collector, LANGFUSE_HOST: langfuse } = settings;
  const url = settings.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT ?? (collector && `${collector}/v1/traces`);
  const headers = { ...settings.OTEL_EXPORTER_OTLP_HEADERS, ...settings.OTEL_EXPORTER_OTLP_TRACES_HEADERS };
  const exporters = url ? [new OTLPTraceExporter({ url, headers, timeoutMillis })] : [];

  const keys = [settings.LANGFUSE_PUBLIC_KEY, settings.LANGFUSE_SECRET_KEY];
  if (!langfuse || !keys.every(Boolean)) return exporters;
  // Every exporter reads the collector's headers from the environment, and they are not for Langfuse.
  const blanked = Object.fromEntries(Object.keys(headers).map((name) => [name.trim(), ""]));
  const own = { ...blanked, Authorization: `Basic ${btoa(keys.join(":"))}` };
  return [
    ...exporters,
    new OTLPTraceExporter({ url: `${langfuse}/api/public/otel/v1/traces`, headers: own, timeoutMillis }),
  ];
}
