// What a receipt adds to a run, and what a key costs a run that asks for none.
import { generateKeyPairSync } from "node:crypto";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createRuntime, pin } from "../../dist/index.js";
import { textOf } from "../drivers/cell.js";
import { check, row, timed } from "../measure.js";

const RECEIPT_ALLOWANCE_MS = 0.5;

const CASES = [
  { name: "Ed25519", type: ["ed25519"], receipt: true },
  { name: "P-256", type: ["ec", { namedCurve: "P-256" }], receipt: true },
  { name: "no receipt", type: ["ed25519"], receipt: false },
].map((each) => ({ ...each, samples: 400 }));

export async function* receipts(bench) {
  for (const each of bench.select(CASES)) {
    using directory = mkdtempDisposableSync(join(tmpdir(), "sealrun-bench-"));
    const root = directory.path;
    const [job, signingKey] = [join(root, "job.mjs"), join(root, "key")];
    const { privateKey } = generateKeyPairSync(...each.type);
    writeFileSync(signingKey, privateKey.export({ type: "pkcs8", format: "pem" }), { mode: 0o600 });
    writeFileSync(job, 'text(load("input").month)', { mode: 0o600 });
    const reference = await pin(job, { root });
    const contender = (name, runtime, receipt) =>
      timed(name, "11", async () => {
        const result = await runtime.run(reference, { store: { input: { month: 11 } }, receipt });
        check(String("receipt" in result), String(receipt));
        return textOf(result);
      });

    await using keyed = createRuntime({ root, signingKey });
    await using keyless = createRuntime({ root });
    const [subject, baseline] = await bench.compare(each, [
      contender(each.receipt ? "receipt" : "unused key", keyed, each.receipt),
      contender("no key", keyless, false),
    ]);
    const target = each.receipt ? 1 + RECEIPT_ALLOWANCE_MS / baseline.median : undefined;
    yield row(each.name, subject, baseline, target);
  }
}
