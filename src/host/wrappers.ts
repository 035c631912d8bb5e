import type { CellDelegate } from "../contract/cell.js";
import type { HostSession } from "./service.js";

/** A session, with some of its members replaced. */
export function wrapSession(session: HostSession, own: Partial<HostSession>): HostSession {
  return {
    mode: session.mode,
    execute: (request, delegate) => session.execute(request, delegate),
    wait: (cellId, patience) => session.wait(cellId, patience),
    terminate: (cellId) => session.terminate(cellId),
    yield: (cellId) => session.yield(cellId),
    abandon: (cellId, error) => session.abandon(cellId, error),
    close: () => session.close(),
    ...own,
  };
}

/** Lets a witness hear of a cell's life before its client does. */
export function witnessed(
  client: CellDelegate,
  witness: Partial<Pick<CellDelegate, "started" | "ended" | "closed">>,
): CellDelegate {
  return {
    callTool: (call) => client.callTool(call),
    cancelTool: (call) => client.cancelTool(call),
    notify: (text) => client.notify(text),
    drained: () => client.drained?.(),
    started(cellId) {
      witness.started?.(cellId);
      client.started(cellId);
    },
    ended(ending) {
      witness.ended?.(ending);
      client.ended?.(ending);
    },
    closed() {
      witness.closed?.();
      client.closed();
    },
  };
}
