// A run in words, for the command line and the console. It imports nothing.

/** A run that paused and has been answered no longer waits for anyone. */
export const shownStatus = ({ status, waiting }: { status: string; waiting?: unknown }): string =>
  status === "paused" && !waiting ? "answered" : status;

export const requesterName = (requester: { subject: string; email?: string | null; name?: string | null }): string =>
  requester.email ?? requester.name ?? requester.subject;
