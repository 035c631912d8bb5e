import { VERSION } from "../generated/build.js";
import type { Attestation } from "./attestation.js";

export interface Evidence {
  pinName?: string;
  /** `null` when the reference was malformed. */
  requestedSha256: string | null;
  codexVersion?: string;
  /** `null` when the outcome is unknown. */
  attestation: Attestation | null;
}

/** One run's line in an evidence file. */
export function evidenceLine(evidence: Evidence): string {
  const line = {
    time: new Date().toISOString(),
    runId: crypto.randomUUID(),
    pinName: evidence.pinName,
    requestedSha256: evidence.requestedSha256,
    sealrunVersion: VERSION,
    codexVersion: evidence.codexVersion,
    attestation: evidence.attestation,
  };
  return `${JSON.stringify(line)}\n`;
}
