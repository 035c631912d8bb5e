// Whether the time of `sealrun audit` grows only as its log does, and its memory not at all.
import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { resolveSettings } from "../../dist/config/settings.js";
import { chained } from "../../dist/evidence/chain.js";
import { pin } from "../../dist/index.js";
import { readSigningKey } from "../../dist/receipt/keys.js";
import { buildRuntime } from "../../dist/runtime/supervisor.js";
import { UserSession } from "../../dist/session/session.js";
import { CLI } from "../../test/support/processes.js";
import { textOf } from "../drivers/cell.js";
import { check, row, timed } from "../measure.js";

const MOST_MB = 200;
const GROWTH_TARGET = 11;
/** Not `maxRSS`, which a process inherits from its parent. */
const REPORT_PEAK = `data:text/javascript,import * as fs from "node:fs";
  process.on("exit", () => fs.writeSync(2, fs.readFileSync("/proc/self/status")))`;

const SIZES = [
  { name: "10,000 signed lines", lines: 10_000 },
  { name: "1,000,000 signed lines", lines: 1_000_000 },
];

/** The runtime of a command, since the library's keeps no log. */
function createRuntime(settings) {
  const supervisor = buildRuntime(resolveSettings(settings));
  async function run(reference) {
    await using session = new UserSession(supervisor.openSession("reference", {}), {});
    return await session.run(reference);
  }
  return { run, [Symbol.asyncDispose]: () => supervisor.close() };
}

async function setUp() {
  const directory = fs.mkdtempDisposableSync(join(tmpdir(), "sealrun-bench-"));
  const path = (name) => join(directory.path, name);
  fs.writeFileSync(path("job.mjs"), "text(1)", { mode: 0o600 });
  const root = directory.path;
  return { ...directory, path, root, reference: await pin(path("job.mjs"), { root }) };
}

/** The two lines of a real run, again and again with new ids. */
function writeLog(path, count, sample, signLine) {
  const bodies = sample.map((line) => line.replace(/,"number":.*/, "}"));
  const file = fs.openSync(path, "w");
  let last, runId;
  for (let n = 0; n < count; n++) {
    if (n % 2 === 0) runId = `"runId":"${crypto.randomUUID()}"`;
    const line = chained(bodies[n % 2].replace(/"runId":".*?"/, runId), last, "", signLine);
    fs.writeSync(file, `${line.text}\n`);
    last = line.link;
  }
  fs.closeSync(file);
}

function auditOnce(path, lines) {
  const files = ["listing", "peak"].map((name) => fs.openSync(path(name), "w"));
  const args = ["--import", REPORT_PEAK, CLI, "audit", path("log"), "--key", path("pub")];
  const start = performance.now();
  execFileSync(process.execPath, args, { stdio: ["ignore", ...files] });
  const ms = performance.now() - start;
  files.forEach((file) => fs.closeSync(file));
  check(/^\d+(?= run\(s\))/m.exec(fs.readFileSync(path("listing"), "utf8"))?.[0], `${lines / 2}`);
  const peak = Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync(path("peak"), "utf8"))[1]) / 1024;
  return {
    name: `${lines} lines, ${peak.toFixed(0)} MB`,
    median: ms,
    p99: ms,
    samples: [ms],
    peak,
  };
}

export async function* audit(bench) {
  for (const { name, lines } of bench.select(SIZES)) {
    using place = await setUp();
    const { path, root, reference } = place;
    const { privateKey, publicKey } = generateKeyPairSync("ed25519");
    fs.writeFileSync(path("key"), privateKey.export({ type: "pkcs8", format: "pem" }));
    fs.writeFileSync(path("pub"), publicKey.export({ type: "spki", format: "pem" }));
    const host = { evidence: path("sample") };
    await using runtime = createRuntime({ root, signingKey: path("key"), host });
    await runtime.run(reference);
    const sample = fs.readFileSync(host.evidence, "utf8").trimEnd().split("\n");
    const [short, long] = [lines / 10, lines].map((count, done) => {
      bench.progress(name, done, 2);
      writeLog(path("log"), count, sample, readSigningKey(path("key")).signLine);
      return auditOnce(path, count);
    });
    const growth = row(name, long, short, GROWTH_TARGET);
    yield { ...growth, met: growth.met && long.peak <= MOST_MB };
  }
  for (const each of bench.select([{ name: "a run with a log", samples: 400 }])) {
    yield await compareRuns(bench, each);
  }
}

/** The baseline has no log, and makes the one sync that a log is allowed. */
async function compareRuns(bench, each) {
  using place = await setUp();
  const { path, root, reference } = place;
  await using logged = createRuntime({ root, host: { evidence: path("log") } });
  await using plain = createRuntime({ root });
  const file = fs.openSync(path("plain"), "a");
  const [subject, baseline] = await bench.compare(each, [
    timed("a log", "1", async () => textOf(await logged.run(reference))),
    timed("a bare sync", "1", async () => {
      fs.writeSync(file, "x".repeat(400));
      fs.fdatasyncSync(file);
      return textOf(await plain.run(reference));
    }),
  ]);
  fs.closeSync(file);
  return row(each.name, subject, baseline);
}
