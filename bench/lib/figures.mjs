// The figures that servers are compared on, and the work behind each.
import { randomUUID } from "node:crypto";
import { runTurns } from "./load.mjs";
import { peakMegabytes } from "./processes.mjs";

/**
 * @typedef {object} Contender
 * @property {string} name
 * @property {(surroundings: object, clients: number) => Promise<import("./load.mjs").Server>} start
 * @property {boolean} [sizedByClients] It is started anew whenever the number of clients changes.
 * @property {boolean} [withoutTools]
 * @property {number} [scale] Multiplies the number of turns, for a server that is far cheaper or dearer than most.
 */

const CLIENTS = 8;
const PACED = { tokens: 300, gap: 20 };
const PACED_CLIENTS = 100;
const LONG_RUN_TURNS = 3000;
const STREAM_COUNTS = [25, 50, 75, 100, 150, 200, 300, 400, 600, 800, 1000];
const LATE_MILLISECONDS = 1000;

/** @type {(surroundings: object, server: object, contender: Partial<Contender>) => Promise<Record<string, number>>} */
export async function shortTurnFigures(surroundings, server, { withoutTools, scale = 1 }) {
  const run = (turns, work) =>
    runTurns(surroundings, server, { clients: CLIENTS, tokens: 20, turns: Math.ceil(turns * scale), ...work });
  await run(200);
  const figures = { turn: (await run(300)).cpu, first: (await run(50, { clients: 1 })).first };
  if (withoutTools) return figures;
  await run(20, { toolCalls: 3 });
  return { ...figures, toolTurn: (await run(60, { toolCalls: 3 })).cpu };
}

/** @type {(surroundings: object, server: object, clients?: number) => Promise<number>} */
export async function tokenMicroseconds(surroundings, server, clients = PACED_CLIENTS) {
  return ((await runTurns(surroundings, server, { ...PACED, turns: clients, clients })).cpu * 1000) / PACED.tokens;
}

async function storedFigures(surroundings, server) {
  const work = { turns: 25, clients: 1, tokens: 100, conversation: randomUUID() };
  const before = await server.storedBytes();
  const figures = {};
  for (const name of ["stored25", "stored50"]) {
    await runTurns(surroundings, server, work);
    figures[name] = ((await server.storedBytes()) - before) / 1000;
  }
  return figures;
}

/** Begins at what one core could do at `token` microseconds each, and goes up or down from there. */
async function mostStreams(token, keepsUp) {
  const estimate = (PACED.gap * 1000) / token;
  let step = Math.max(
    STREAM_COUNTS.findLastIndex((count) => count <= estimate),
    0,
  );
  if (await keepsUp(STREAM_COUNTS[step])) {
    while (step + 1 < STREAM_COUNTS.length && (await keepsUp(STREAM_COUNTS[step + 1]))) step += 1;
  } else {
    do step -= 1;
    while (step >= 0 && !(await keepsUp(STREAM_COUNTS[step])));
  }
  return STREAM_COUNTS[step] ?? 0;
}

/** @type {(surroundings: object, contender: Contender, isWhole: boolean) => Promise<Record<string, number>>} */
export async function allFigures(surroundings, contender, isWhole) {
  let server = await contender.start(surroundings, CLIENTS);
  async function resize(clients) {
    if (!contender.sizedByClients) return;
    await server.stop();
    server = await contender.start(surroundings, clients);
    await runTurns(surroundings, server, { turns: 200, clients, tokens: 20 });
    await server.rest();
  }
  try {
    const figures = await shortTurnFigures(surroundings, server, contender);
    if (server.storedBytes) Object.assign(figures, await storedFigures(surroundings, server));
    const peak = peakMegabytes(server.pid);
    await resize(PACED_CLIENTS);
    figures.token = await tokenMicroseconds(surroundings, server);
    figures.memory = Math.max(peak, peakMegabytes(server.pid));
    if (!isWhole) return figures;
    await resize(CLIENTS);
    await runTurns(surroundings, server, { turns: LONG_RUN_TURNS, clients: CLIENTS, tokens: 20 });
    figures.longMemory = Math.max(figures.memory, peakMegabytes(server.pid));
    figures.streams = await mostStreams(figures.token, async (clients) => {
      await resize(clients);
      const { last } = await runTurns(surroundings, server, { ...PACED, turns: clients, clients });
      return last < PACED.tokens * PACED.gap + LATE_MILLISECONDS;
    });
    return figures;
  } finally {
    await server.stop();
  }
}
