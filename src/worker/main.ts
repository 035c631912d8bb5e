// A template: a Node that holds blank isolates, and forks a worker for each cell. It never sees a
// cell's text or data. Where there is no fork, this is started as the worker itself.
//
// Arguments: "template" or "worker", and a profile.
import { isUtf8 } from "node:buffer";
import { readdirSync, readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { addon } from "../addon/addon.js";
import { decodeProfile } from "../ipc/profile.js";
import { work } from "./cells.js";
import { Sandbox } from "./sandbox.js";

/** Each makes every fork a little slower. */
const MOST_BLANKS = 4;
const IDLE_WITHIN_MS = 10_000;

// Set here, since most V8 flags on the command line make Node compile its own modules afresh.
setFlagsFromString(
  [
    "--lazy",
    "--no-validate-asm", // asm.js is a way into the WebAssembly compiler.
    "--no-incremental-marking-task", // Nothing would run these two.
    "--no-minor-gc-task",
    "--regexp-tier-up-ticks=3", // Or each fork would compile the patterns that its template used once.
  ].join(" "),
);

// What reads a file on first use must be used now: the time zone, and OpenSSL's set-up.
new Date().getTimezoneOffset();
// The first check of UTF-8 asks what the CPU can do, which is slow in a virtual machine.
isUtf8(new Uint8Array(1));

function blankFor(code: number): Sandbox {
  const profile = decodeProfile(code);
  if (profile.isReference) process.getBuiltinModule("node:crypto").hash("sha256", "");
  return new Sandbox(profile);
}

const otherThreads = () =>
  readdirSync("/proc/self/task").filter(
    (id) => id !== String(readFileSync("/proc/self/stat", "latin1").split(" ", 1)),
  );

/** A thread that is at work may hold a lock, which in a fork nobody would ever release. */
function requireIdleThreads(nodesOwn: string[]): void {
  const isAsleep = (id: string) =>
    /\) S /.test(readFileSync(`/proc/self/task/${id}/stat`, "latin1"));
  const isIdle = () => otherThreads().every((id) => nodesOwn.includes(id) && isAsleep(id));
  for (const began = Date.now(); !isIdle();) {
    if (Date.now() - began > IDLE_WITHIN_MS) throw new Error("the template has a busy thread");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
}

function serve(first: number): never {
  const nodesOwn = otherThreads();
  const blanks = new Map<number, Sandbox>();
  for (let wanted = first; ;) {
    for (const [code, oldest] of blanks.entries().take(Number(blanks.size >= MOST_BLANKS))) {
      oldest.dispose();
      blanks.delete(code);
    }
    blanks.set(wanted, blankFor(wanted));
    requireIdleThreads(nodesOwn);
    const { profile, isWorker } = addon().serveForks([...blanks.keys()]);
    const blank = blanks.get(profile);
    if (isWorker && blank) work(blank, true);
    wanted = profile;
  }
}

const [role, code] = process.argv.slice(2);
if (role === "template") serve(Number(code));
else work(blankFor(Number(code)), false);
