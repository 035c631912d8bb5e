import type { WebHost } from "../../guest/web.js";

/**
 * Fails the cell with what a callback threw, once the running code is done. The timer does that for
 * any cell that goes on. The rejection does it for a `runCode` run that has nothing left to wait for.
 */
export function reportUncaught(host: WebHost, thrown: unknown): void {
  const rethrow = (): never => {
    throw thrown;
  };
  host.setTimeout(rethrow, 0);
  void (async () => rethrow())();
}
