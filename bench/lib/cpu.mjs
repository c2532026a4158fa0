/** This process's CPU time for one call of `work`, in milliseconds, as the mean of `rounds` after `warmUp`. */
export async function cpuPerCall(rounds, work, warmUp = rounds) {
  for (let round = 0; round < warmUp; round += 1) await work();
  const before = process.cpuUsage();
  for (let round = 0; round < rounds; round += 1) await work();
  const { user, system } = process.cpuUsage(before);
  return Number(((user + system) / rounds / 1000).toPrecision(2));
}
