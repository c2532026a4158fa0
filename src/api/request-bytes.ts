// Charges what a request has in memory, its body or a large answer, to its caller's share of a budget.
import { Readable } from "node:stream";
import type { FastifyReply, FastifyRequest } from "fastify";
import { type ByteBudget, type Hold, UNCOUNTED_BYTES } from "../common/byte-budget.ts";
import { EngineError } from "../common/errors.ts";
import type { App } from "./app.ts";

declare module "fastify" {
  interface FastifyReply {
    /** Waits for room in memory, and keeps it until the answer has been sent. Only on a route that needs a caller. */
    reserve(bytes: number): Promise<void>;
  }
}

const clientLeft = (): EngineError => new EngineError(400, "The client has closed the connection");

function mayBeLarge({ headers }: FastifyRequest): boolean {
  return headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) >= UNCOUNTED_BYTES;
}

/** A hold that ends with the response, at the latest. */
function holdFor({ request, raw: response }: FastifyReply, budget: ByteBudget): Hold {
  const hold = budget.hold(request.caller.subject);
  response.once("close", () => hold.release());
  return hold;
}

async function resize({ raw: response }: FastifyReply, hold: Hold, bytes: number): Promise<void> {
  if (response.closed) throw clientLeft();
  await hold.resize(bytes)?.catch(() => Promise.reject(clientLeft()));
}

/**
 * A body is read only as fast as there is room for it, and its sender waits meanwhile. It keeps its room until its
 * request ends, which for a chat is when its run does. A run that waited for `budget` could therefore deadlock.
 */
export function budgetBodies(app: App, budget: ByteBudget): void {
  app.addHook("preParsing", (request, reply, payload, done) => {
    if (!request.caller || !mayBeLarge(request)) return done();
    const hold = holdFor(reply, budget);
    async function* withinBudget(): AsyncGenerator<Buffer> {
      let size = 0;
      for await (const chunk of payload.iterator({ destroyOnReturn: false })) {
        size += chunk.length;
        await resize(reply, hold, size);
        yield chunk;
      }
    }
    const body = Readable.from(withinBudget(), { objectMode: false });
    // Fastify stops listening for errors once it has refused a body.
    body.on("error", () => {});
    done(null, body);
  });
}

/** An answer keeps its room for as long as its reader likes, so `budget` must not be one that runs wait for. */
export function budgetAnswers(app: App, budget: ByteBudget): void {
  app.decorateReply("reserve", function (bytes: number) {
    return resize(this, holdFor(this, budget), bytes);
  });
}
