// Appends runs to a log, and prints the id of each once its end is written.
import { writeSync } from "node:fs";
import { EvidenceLog } from "../../dist/evidence/evidence-log.js";
import { readSigningKey } from "../../dist/receipt/keys.js";
import { attestUnparsed } from "../../dist/seal/attestation.js";

const [path, count, key] = process.argv.slice(2);
const log = new EvidenceLog(path, { signLine: key ? readSigningKey(key).signLine : undefined });
for (let n = 0; n < Number(count); n++) {
  const run = { runId: crypto.randomUUID(), text: "{}" };
  if (!log.recordStart(run)) throw log.finish();
  log.record({ ...run, attestation: attestUnparsed(run.text, "cancelled") });
  writeSync(1, `${run.runId}\n`);
}
