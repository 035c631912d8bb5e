import type { EvidenceLog } from "../../evidence/evidence-log.js";
import type { Subscriber } from "./feed.js";

/** Records every reference that a runtime is asked for. None starts until the log says that it will. */
export function evidenceSubscriber(log: EvidenceLog): Subscriber {
  return (request) => {
    if (request.mode === "raw") return undefined;
    const resumes = request.journal?.resumes?.runId;
    return {
      mayStart: (approvers) =>
        log.recordStart({
          ...request,
          resumes,
          approvers,
          deciders: request.journal?.deciders?.(),
        }),
      ended(ending) {
        ending.runId ??= request.runId ?? crypto.randomUUID();
        const { attestation = null } = ending;
        log.record({ ...ending, ...request, runId: ending.runId, resumes, attestation });
      },
    };
  };
}
