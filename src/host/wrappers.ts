import type { HostSession } from "./service.js";

/** A session, with some of its members replaced. */
export function wrapSession(session: HostSession, own: Partial<HostSession>): HostSession {
  return {
    mode: session.mode,
    execute: (request, delegate) => session.execute(request, delegate),
    wait: (cellId, policy) => session.wait(cellId, policy),
    terminate: (cellId) => session.terminate(cellId),
    yield: (cellId) => session.yield(cellId),
    abandon: (cellId, error) => session.abandon(cellId, error),
    close: () => session.close(),
    ...own,
  };
}
