// Every cluster accepts a NetworkPolicy, and many enforce none. So a pod finds out for itself whether it is shut in.
import { once } from "node:events";
import { connect, type TcpNetConnectOpts } from "node:net";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";

/** Longer than TCP waits before it sends a lost first packet again. */
const SILENCE_MS = 2000;
/** Some network plugins apply a policy only after its pod has started. */
const POLICY_DELAY_MS = 10_000;
const RETRY_MS = 250;

/** A policy may drop a connection or reject it. */
async function canReach(address: TcpNetConnectOpts): Promise<boolean> {
  const socket = connect(address);
  const outcome = once(socket, "connect").then(
    () => true,
    () => false,
  );
  // A pod that was starved of CPU runs its timers before it sees the answer.
  const silence = sleep(SILENCE_MS).then(() => setImmediate(false));
  return Promise.race([outcome, silence]).finally(() => socket.destroy());
}

/** `outside` is a server that any pod could reach if there were no policy. Nothing is sent to it. */
export async function isSecluded(outside: TcpNetConnectOpts, patienceMs = POLICY_DELAY_MS): Promise<boolean> {
  for (const deadline = Date.now() + patienceMs; await canReach(outside); await sleep(RETRY_MS)) {
    if (Date.now() >= deadline) return false;
  }
  return true;
}
