import type { Service } from "../service.ts";

/** Serves until told to stop, then hands runs over. A second signal ends the process at once. */
export async function serveUntilSignal(service: Service): Promise<number> {
  const signal = await new Promise<string>((resolve) => {
    const stop = (name: string): void => {
      process.off("SIGINT", stop).off("SIGTERM", stop);
      resolve(name);
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
  });
  service.engine.log.info({ signal }, "Stopping");
  await service.stop();
  return 0;
}
