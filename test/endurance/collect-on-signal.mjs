// Loaded into an engine with --import and --expose-gc, so that its memory can be read without the garbage.
process.on("SIGUSR2", () => {
  globalThis.gc();
  process.stdout.write(`heap ${process.memoryUsage().heapUsed}\n`);
});
