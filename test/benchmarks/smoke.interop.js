import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempDisposable, readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const MAIN = join(import.meta.dirname, "../../benchmarks/main.js");

/** A cheap workload of each section, and how many rows it gives. */
const SAMPLE = {
  hosts: ["10 × 100", 2],
  tenants: ["trivial runCode, idle", 1],
  authentication: ["4 KB", 2],
  programs: ["(100 files, with zod|approval of 3)", 2],
  receipts: [".", 3],
  audit: ["(10,000|a run)", 2],
  startup: ["spawn", 4],
  memory: ["idle", 1],
  growth: ["output", 1],
  library: ["10 × 100", 2],
  code: [".", 7],
  search: [".", 2],
  journal: ["100 calls at once", 1],
  postgres: [".", 1],
  target: ["round trip of 0 ms", 4],
};

describe("the benchmark", () => {
  it("measures a workload of every section, and writes its tables, JSON and chart", async () => {
    await using directory = await mkdtempDisposable(join(tmpdir(), "sealrun-test-"));
    const [json, svg] = ["bench.json", "bench.svg"].map((name) => join(directory.path, name));
    const only = Object.entries(SAMPLE).map(([section, [name]]) => `^${section}: ${name}`);
    const flags = ["--only", only.join("|"), "--samples", "1", "--json", json, "--svg", svg];
    const { stdout } = await promisify(execFile)(process.execPath, [MAIN, ...flags]);

    const { sections } = JSON.parse(await readFile(json, "utf8"));
    for (const [section, [, rowCount]] of Object.entries(SAMPLE)) {
      const figures = sections[section].map((row) => row.ratio ?? row.megabytes);
      assert.equal(figures.filter((figure) => figure > 0).length, rowCount, section);
      assert.ok(stdout.includes(`## ${section}\n`), section);
    }
    assert.match(await readFile(svg, "utf8"), /^<svg.*sealrun \(grpc\)/s);
  });
});
