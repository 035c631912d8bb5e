// Pins a program, runs it, changes one digit, and runs it again.
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createRuntime, pin } from "sealrun";
import * as tools from "./tools.js";

// A copy, since the demo tampers with it.
const root = await mkdtemp(join(tmpdir(), "sealrun-demo-"));
const file = join(root, "invoice.mjs");
const source = await readFile(new URL("jobs/invoice.mjs", import.meta.url), "utf8");
await writeFile(file, source, { mode: 0o644 });

await using runtime = createRuntime({ root, tools });
const reference = await pin(file, { root });
console.log(`1. Pin ${reference.path}: ${reference.byteCount} bytes, sha256 ${reference.sha256}`);

async function run() {
  const callsBefore = runtime.counters.toolCalls;
  const { output, attestation } = await runtime.run(reference);
  for (const item of output) console.log(`   output: ${item.text}`);
  const { category, parserInputBytes, parserInputSha256 } = attestation;
  console.log(`   ${category}: parsed ${parserInputBytes} bytes, sha256 ${parserInputSha256}`);
  console.log(`   tool calls: ${runtime.counters.toolCalls - callsBefore}`);
}

console.log("2. Run it");
await run();

console.log("3. Change 0.19 to 0.18, and run it again");
await writeFile(file, source.replace("0.19", "0.18"));
await run();

await rm(root, { recursive: true });
