// What a program's many files cost over the same code in one, and what its approval costs.
import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { signedApproval } from "../../dist/admission/ssh-signature.js";
import { createRuntime } from "../../dist/index.js";
import { PROGRAM_VERSION, programDigest } from "../../dist/seal/program.js";
import { textOf } from "../drivers/cell.js";
import { check, row, timed } from "../measure.js";
import { bundle, jobOfSteps, jobWithZod } from "../program-workloads.js";

const APPROVAL_ALLOWANCE_MS = 0.3;

const CASES = [
  ["100 files, with zod", 30, compareFiles, () => jobWithZod(100)],
  ["100 files of 2.5 KB", 60, compareFiles, () => jobOfSteps(100, 2500)],
  ["100 files of one line", 60, compareFiles, () => jobOfSteps(100, 0)],
  ["approval of 3 files", 200, compareApproval, () => jobOfSteps(3, 2500)],
  ["approval of 100 files", 100, compareApproval, () => jobOfSteps(100, 2500)],
].map(([name, samples, compare, make]) => ({ name, samples, compare, make }));

export async function* programs(bench) {
  for (const each of bench.select(CASES)) {
    using directory = mkdtempDisposableSync(join(tmpdir(), "sealrun-bench-"));
    const { sources, expected } = each.make();
    const root = directory.path;
    yield await each.compare(bench, each, { root, program: write(root, sources), expected });
  }
}

async function compareFiles(bench, each, { root, program, expected }) {
  const bundled = write(root, { "bundle.mjs": bundle(root, program.files[0].path) });
  await using runtime = createRuntime({ root });
  const [many, one] = await bench.compare(each, [
    timed("100 files", expected, async () => textOf(await runtime.run(program))),
    timed("one file", expected, async () => textOf(await runtime.run(bundled))),
  ]);
  return row(each.name, many, one, 1.5);
}

/** The warm-up has the signature checked, so the samples find its verdict remembered. */
async function compareApproval(bench, each, { root, program, expected }) {
  const [key, approvers] = [join(root, "key"), join(root, "approvers")];
  keygen(["-t", "ed25519", "-N", "", "-f", key]);
  writeFileSync(approvers, `release ${keygen(["-y", "-f", key])}`, { mode: 0o600 });
  const signed = signedApproval(programDigest(program)).text;
  const signature = keygen(["-Y", "sign", "-n", "sealrun-approval", "-f", key], signed);
  const approved = { ...program, approvals: [{ by: "release", signature }] };

  await using strict = createRuntime({ root, policy: { approvers } });
  await using lax = createRuntime({ root });
  check((await strict.run(program)).attestation.category, "approval_refused");
  const [checked, ignored] = await bench.compare(each, [
    timed("checked", expected, async () => textOf(await strict.run(approved))),
    timed("ignored", expected, async () => textOf(await lax.run(approved))),
  ]);
  return row(each.name, checked, ignored, 1 + APPROVAL_ALLOWANCE_MS / ignored.median);
}

const keygen = (args, input) =>
  execFileSync("ssh-keygen", ["-q", ...args], { input, encoding: "utf8", stdio: "pipe" });

function write(root, sources) {
  const files = Object.entries(sources).map(([path, source]) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), source, { mode: 0o600 });
    return { path, byteCount: Buffer.byteLength(source), sha256: hash("sha256", source) };
  });
  return { version: PROGRAM_VERSION, name: "job", files, grants: { tools: [] } };
}
