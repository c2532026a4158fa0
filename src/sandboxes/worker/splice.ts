import type { Socket } from "node:net";
import type { Duplex } from "node:stream";

/** Joins a socket in the sandbox to a channel. If either breaks off, so does the other. */
export function splice(socket: Socket, channel: Duplex): void {
  socket.on("error", () => channel.destroy()).pipe(channel);
  if (socket.writable) channel.pipe(socket);
  // A channel that has ended leaves the socket to send what it still holds.
  channel.once("close", () => channel.readableEnded || socket.destroy());
}
