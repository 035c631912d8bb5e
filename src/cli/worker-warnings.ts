import type { Supervisor } from "../runtime/supervisor.js";
import { warn } from "./exit.js";

/** A reference's client learns only the category, so the cause goes to the operator. */
export function warnOfFailedWorkers(supervisor: Supervisor): void {
  supervisor.observer.subscribe(({ mode }) => ({
    ended: ({ cause }) => mode === "reference" && cause && warn(`a worker failed: ${cause}`),
  }));
}
