// What a journal adds to a call, how fast it replays, and whether a replay's memory grows with it.
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createRuntime } from "../../dist/index.js";
import { replay } from "../../test/support/journals.js";
import { textOf } from "../drivers/cell.js";
import { check, row, timed } from "../measure.js";
import { distinct } from "../workloads.js";

const CALL_ALLOWANCE_MS = 0.1;
const REPLAY_TARGET_MS = 1000;
// No more, but for the garbage that a longer run leaves uncollected.
const MEMORY_TARGET = 1.25;
const RESULT_BYTES = 100_000;
/** About as long as a call's line and its result's. */
const LINES = "x".repeat(280);

const inTurn = (calls, each = "await tools.echo(1)") =>
  `let sum = 0; for (let n = 0; n < ${calls}; n++) sum += ${each}; text(sum);`;
const atOnce = (calls) =>
  `text((await Promise.all(Array.from({ length: ${calls} }, () => tools.echo(1)))).length);`;

const CASES = [
  { name: "200 calls in turn", samples: 20, calls: 200, source: inTurn(200), callsPerSync: 1 },
  { name: "100 calls at once", samples: 40, calls: 100, source: atOnce(100), callsPerSync: 100 },
  { name: "replay of 10,000 calls", samples: 5, calls: 10_000, source: inTurn(10_000) },
];

const scratch = () => fs.mkdtempDisposableSync(join(tmpdir(), "sealrun-bench-"));
const echo = (input) => input;

export async function* journal(bench) {
  for (const each of bench.select(CASES)) {
    using directory = scratch();
    await using runtime = createRuntime({ tools: { echo } });
    yield await (each.callsPerSync ? compareCalls : compareReplay)(
      bench,
      each,
      runtime,
      directory.path,
    );
  }
}

/** The baseline has no journal, and its tool makes the syncs that a journal is allowed. */
async function compareCalls(bench, each, runtime, directory) {
  const { name, calls, source, callsPerSync } = each;
  const file = fs.openSync(join(directory, "plain"), "a");
  let count = 0;
  function syncing(input) {
    if (count++ % callsPerSync > 0) return input;
    fs.writeSync(file, LINES);
    fs.fdatasyncSync(file);
    return input;
  }
  const run = async (options) => textOf(await runtime.runRaw(distinct(source), options));
  const [recorded, plain] = await bench.compare(each, [
    timed("a journal", String(calls), () => run({ journal: join(directory, crypto.randomUUID()) })),
    timed("bare syncs", String(calls), () => run({ tools: { echo: syncing } })),
  ]);
  fs.closeSync(file);
  return row(name, recorded, plain, 1 + (calls * CALL_ALLOWANCE_MS) / plain.median);
}

/** A replay's time includes checking every line, and starting a worker. */
async function compareReplay(bench, each, runtime, directory) {
  const { name, calls, source } = each;
  const path = join(directory, "journal");
  check(textOf(await runtime.runRaw(source, { journal: path })), String(calls));
  const [replayed, plain] = await bench.compare(each, [
    timed("replay", String(calls), async () => textOf((await replay(path)).result)),
    timed("no journal", String(calls), async () => textOf(await runtime.runRaw(distinct(source)))),
  ]);
  return row(name, replayed, plain, REPLAY_TARGET_MS / plain.median);
}

export async function* journalMemory(bench) {
  if (bench.select([{ name: "replay" }]).length === 0) return;
  using directory = scratch();
  await using runtime = createRuntime({ tools: { large: () => "x".repeat(RESULT_BYTES) } });
  const peaks = [];
  for (const calls of [200, 2000]) {
    const path = join(directory.path, String(calls));
    await runtime.runRaw(inTurn(calls, "(await tools.large()).length"), { journal: path });
    const script = join(import.meta.dirname, "journal-child.js");
    const { text, ...megabytes } = JSON.parse(execFileSync(process.execPath, [script, path]));
    check(text, String(calls * RESULT_BYTES));
    peaks.push(megabytes);
  }
  for (const name of ["runtime", "worker"]) {
    const [short, long] = peaks.map((peak) => peak[name]);
    const ratio = long / short;
    yield { name, short, long, ratio, target: MEMORY_TARGET, met: ratio <= MEMORY_TARGET };
  }
}
