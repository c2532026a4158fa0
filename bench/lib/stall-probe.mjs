// Preloaded into a server. Answers, on STALL_PROBE_PORT, how long its event loop was held since the last question.
import { createServer } from "node:http";

const now = () => {
  const { user, system } = process.cpuUsage();
  return { clock: performance.now(), cpu: (user + system) / 1000 };
};
let last = now();
let longest = 0;

// The lesser of the two: the clock also counts other programs' work, and the CPU time other threads'.
setInterval(() => {
  const [before, after] = [last, now()];
  longest = Math.max(longest, Math.min(after.clock - before.clock, after.cpu - before.cpu));
  last = after;
}, 4).unref();

createServer((_, response) => {
  response.end(String(longest));
  longest = 0;
})
  .listen(Number(process.env.STALL_PROBE_PORT), "127.0.0.1")
  .unref();
