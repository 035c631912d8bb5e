import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { addon } from "../../addon/addon.js";
import { requireWorkingKeygen } from "../../admission/ssh-signature.js";
import { messageOf } from "../../contract/errors.js";
import { pin } from "../../pin/pin.js";
import { createRuntime } from "../../runtime/runtime.js";
import type { RunResult } from "../../session/session.js";
import { Exit } from "../exit.js";

const PROGRAM = "text(await tools.double(21));";
const options = {
  tools: { double: (input: unknown) => Number(input) * 2 },
  limits: { timeoutMs: 20_000 },
  // It has a line of its own, and only sealrun's own code runs here.
  requireConfinement: false,
};

let confinement: RunResult["confinement"];

function requireAnswer({ output: [item], error }: RunResult): void {
  if (item?.type !== "text" || item.text !== "42") throw new Error(error ?? "the answer is wrong");
}

async function checkRawCell(): Promise<string> {
  await using runtime = createRuntime(options);
  requireAnswer(await runtime.runRaw(PROGRAM));
  return "ran and called a tool";
}

/** V8 does not count a resizable buffer, so only the kernel's limit can stop this. */
async function checkMemoryLimit(): Promise<string> {
  await using runtime = createRuntime({ ...options, limits: { ...options.limits, memoryMb: 32 } });
  const { category, error } = await runtime.runRaw(`
    const buffer = new ArrayBuffer(0, { maxByteLength: 400e6 });
    buffer.resize(400e6);
    new Uint8Array(buffer).fill(1);
    await new Promise((resolve) => setTimeout(resolve, 2000));`);
  if (category !== "limit_exceeded") {
    throw new Error(`a cell that took 400 MB with a limit of 32 MiB gave: ${error ?? category}`);
  }
  return "stopped a cell that passed its limit outside V8's heap";
}

async function checkReference(): Promise<string> {
  const root = mkdtempSync(join(tmpdir(), "sealrun-doctor-"));
  using cleanUp = new DisposableStack();
  cleanUp.defer(() => rmSync(root, { recursive: true }));
  const file = join(root, "check.mjs");
  writeFileSync(file, PROGRAM, { mode: 0o600 });
  const reference = await pin(file, { root });
  await using runtime = createRuntime({ ...options, root });
  const result = await runtime.run(reference);
  requireAnswer(result);
  ({ confinement } = result);
  writeFileSync(file, PROGRAM.replace("21", "22"));
  const { category } = await runtime.run(reference);
  if (category !== "digest_mismatch") throw new Error(`a changed file gave ${category}`);
  return "ran a pinned file, and refused it once changed";
}

function checkSeccomp(): string {
  if (confinement?.seccomp) return "in force";
  if (process.platform === "linux") throw new Error("NOT in force, so no code will run");
  return "only Linux has it";
}

const CHECKS: [name: string, check: () => string | Promise<string>, fix: string][] = [
  ["addon", () => addon().path, "building it needs Python 3, make and a C++20 compiler"],
  [
    "cell",
    checkRawCell,
    `isolated-vm ships builds for Node 24 and 26; use one, or run "npm rebuild isolated-vm". On Linux, /proc must be mounted`,
  ],
  ["memory", checkMemoryLimit, "make sure that the kernel enforces RLIMIT_DATA"],
  ["reference", checkReference, "point TMPDIR at a writable directory on a local file system"],
  [
    "seccomp",
    checkSeccomp,
    "allow seccomp filters, or set requireConfinement = false; see docs/security.md",
  ],
];

export default async function (): Promise<number> {
  const report = (status: string, name: string, detail: string): void =>
    console.log(`${status.padEnd(6)}${name.padEnd(13)}${detail}`);
  report("ok", "node", `${process.versions.node} on ${process.platform}-${process.arch}`);
  for (const [name, check, fix] of CHECKS) {
    try {
      report("ok", name, await check());
    } catch (error) {
      report("FAIL", name, messageOf(error));
      report("", "fix", fix);
      return Exit.failed;
    }
  }
  if (confinement?.landlock) report("ok", "landlock", "in force");
  else report("WARN", "landlock", "NOT in force, so a worker could read files outside the root");
  await requireWorkingKeygen().then(
    () => report("ok", "approvals", "ssh-keygen checked a signature"),
    (error: unknown) => {
      report("note", "approvals", messageOf(error));
      report("", "", `only "sealrun approve" and --approvers need ssh-keygen`);
    },
  );
  return Exit.completed;
}
