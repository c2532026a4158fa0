import type { Service } from "../service.ts";

function exitBy(signal: NodeJS.Signals): void {
  process.removeAllListeners(signal).kill(process.pid, signal);
}

/** Serves until told to stop, then hands runs over. A second signal ends the process at once. */
export async function serveUntilSignal(service: Service): Promise<number> {
  const signal = await new Promise<string>((resolve) => {
    const stop = (name: string): void => {
      // A listener stays throughout, since the OpenAI Agents SDK exits on a signal that has none but its own.
      for (const each of ["SIGINT", "SIGTERM"]) process.on(each, exitBy).off(each, stop);
      resolve(name);
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
  });
  service.engine.log.info({ signal }, "Stopping");
  await service.stop();
  service.engine.log.info("Stopped");
  return 0;
}
