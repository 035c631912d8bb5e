import { SealrunError } from "../contract/errors.js";
import type { Evidence } from "../contract/evidence.js";
import { requestedSha256 } from "../contract/reference.js";
import type { Service } from "./service.js";
import { witnessed, wrapSession } from "./wrappers.js";

/**
 * Records each reference's ending before its client can hear of it. Once a record has failed,
 * `failure` aborts and no further reference is run.
 */
export function withEvidence(
  service: Service,
  record: (evidence: Evidence) => void,
): { service: Service; failure: AbortSignal } {
  const failure = new AbortController();
  const openSession: Service["openSession"] = (mode, setup) => {
    const session = service.openSession(mode, setup);
    if (mode === "raw") return session;
    return wrapSession(session, {
      execute(request, client) {
        if (failure.signal.aborted) {
          throw new SealrunError("unavailable", "the host cannot keep evidence");
        }
        const delegate = witnessed(client, {
          ended({ attestation = null }) {
            try {
              record({ requestedSha256: requestedSha256(request.program), attestation });
            } catch (error) {
              failure.abort(error);
            }
          },
        });
        return session.execute(request, delegate);
      },
    });
  };
  return {
    service: { servesReferences: service.servesReferences, openSession },
    failure: failure.signal,
  };
}
