import type { Supervisor } from "../runtime/supervisor.js";
import { UNCHECKED_APPROVALS, warn } from "./exit.js";

/** A reference's client learns only the category, so the cause goes to the operator. */
export function warnOfFailedWorkers(supervisor: Supervisor): void {
  supervisor.observer.subscribe(({ mode }) => ({
    ended: ({ category, cause }) => {
      if (mode !== "reference" || !cause) return;
      warn(
        `${category === "approval_refused" ? UNCHECKED_APPROVALS : "a worker failed"}: ${cause}`,
      );
    },
  }));
}
