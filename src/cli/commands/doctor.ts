import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { addon, PACKAGE_ROOT } from "../../addon/addon.js";
import { resolveSettings } from "../../config/settings.js";
import { messageOf } from "../../contract/errors.js";
import { pin } from "../../pin/pin.js";
import { requireWorkingKeygen } from "../../policy/ssh-signature.js";
import { createRuntime } from "../../runtime/runtime.js";
import { Supervisor } from "../../runtime/supervisor.js";
import { SOURCE_VERSION } from "../../seal/reference.js";
import { BackedSession, type RunResult } from "../../session/session.js";
import { Exit } from "../exit.js";

const PROGRAM = "text(await tools.double(21));";
const options = {
  tools: { double: (input: unknown) => Number(input) * 2 },
  limits: { timeoutMs: 20_000 },
};

function requireAnswer({ output: [item], error }: RunResult): void {
  if (item?.type !== "text" || item.text !== "42") throw new Error(error ?? "the answer is wrong");
}

function checkWatch(): string {
  new (addon().MemoryWatch)(process.pid, "self").stop();
  return "a process's memory can be read";
}

async function checkRawCell(): Promise<string> {
  await using runtime = createRuntime(options);
  requireAnswer(await runtime.runRaw(PROGRAM));
  return "ran and called a tool";
}

/** V8 does not count a resizable buffer, so only the watch on the worker can stop this. */
async function checkMemoryWatch(): Promise<string> {
  await using runtime = createRuntime({ limits: { ...options.limits, memoryMb: 32 } });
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
  requireAnswer(await runtime.run(reference));
  writeFileSync(file, PROGRAM.replace("21", "22"));
  const { category } = await runtime.run(reference);
  if (category !== "digest_mismatch") throw new Error(`a changed file gave ${category}`);
  return "ran a pinned file, and refused it once changed";
}

async function checkConfinement(): Promise<string> {
  await using supervisor = new Supervisor(resolveSettings({ root: PACKAGE_ROOT }));
  // Any well-formed reference brings up a worker, and this one is refused there.
  const absent = {
    version: SOURCE_VERSION,
    path: "absent",
    byteCount: 1,
    sha256: "0".repeat(64),
    identity: "host-policy",
  } as const;
  await new BackedSession(supervisor.openSession("reference"), {}).run(absent);
  const confinement = supervisor.pools.reference?.greeting?.confinement;
  if (!confinement) throw new Error("no worker started");
  const state = (isOn: boolean): string =>
    isOn ? "in force" : "NOT in force, so --require-confinement fails";
  return `seccomp ${state(confinement.seccomp)}; Landlock ${state(confinement.landlock)}`;
}

const PROCFS_FIX = "on Linux, mount a procfs at /proc in which this process appears";

const CHECKS: [name: string, check: () => string | Promise<string>, fix: string][] = [
  ["addon", () => addon().path, "building it needs Python 3, make and a C++20 compiler"],
  ["watch", checkWatch, PROCFS_FIX],
  [
    "cell",
    checkRawCell,
    `isolated-vm ships builds for Node 24 and 26; use one, or run "npm rebuild isolated-vm"`,
  ],
  ["memory", checkMemoryWatch, PROCFS_FIX],
  ["reference", checkReference, "point TMPDIR at a writable directory on a local file system"],
  ["confinement", checkConfinement, "see docs/security.md"],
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
  await requireWorkingKeygen().then(
    () => report("ok", "approvals", "ssh-keygen checked a signature"),
    (error: unknown) => {
      report("note", "approvals", messageOf(error));
      report("", "", `only "sealrun approve" and --approvers need ssh-keygen`);
    },
  );
  return Exit.completed;
}
