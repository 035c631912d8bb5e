// A worker process: it owns isolates, so that whatever a cell does to V8 costs only this process.
import { readlinkSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { addon } from "../addon/addon.js";
import { DEFAULT_MEMORY_MB } from "../contract/default-memory.js";
import { BUILD_ID } from "../generated/build.js";
import { messageSplitter } from "../ipc/framing.js";
import {
  FromWorker,
  type Greeting,
  type Message,
  ROOT_DESCRIPTOR,
  ToWorker,
} from "../ipc/messages.js";
import { ownSlice } from "../plumbing/strings.js";
import { CellTask } from "./cell-task.js";
import { SandboxSupply } from "./sandbox-supply.js";

const isReference = process.argv[2] === "reference";
const supply = new SandboxSupply();
const tasks = new Map<number, CellTask>();

function send(kind: number, text = ""): void {
  addon().queue(kind, 0, 0, text);
  addon().flush();
}

function receive({ kind, cell, number, text }: Message): void {
  if (kind === ToWorker.ping) return send(FromWorker.pong);
  if (kind === ToWorker.stop) return tasks.get(cell)?.stop();
  const task = new CellTask(cell, ownSlice(text, 0, number), supply);
  tasks.set(cell, task);
  void task.run(text.slice(number)).then(() => tasks.delete(cell));
}

const splitter = messageSplitter(Infinity, receive);
new Socket({ fd: 0, readable: true })
  .on("data", (chunk: Buffer) => splitter.push(chunk))
  .on("close", () => addon().exitNow());

addon().watchInbox((cell) => tasks.get(cell)?.wake());

// What reads a file on first use must be used now: the time zone, and OpenSSL's set-up.
new Date().getTimezoneOffset();
if (isReference) process.getBuiltinModule("node:crypto").hash("sha256", "");

/** If the machine runs out of memory, the kernel should end a worker and not the application. */
function volunteerForOomKiller(): void {
  try {
    writeFileSync("/proc/self/oom_score_adj", "1000");
  } catch {
    // Only Linux has the file, and a service manager can make it read-only.
  }
}

function confineAndGreet(): void {
  volunteerForOomKiller();
  const procEntry = process.platform === "linux" ? readlinkSync("/proc/self") : "";
  const confinement = addon().confine(isReference ? ROOT_DESCRIPTOR : undefined);
  const greeting: Greeting = { buildId: BUILD_ID, confinement, procEntry };
  send(FromWorker.ready, JSON.stringify(greeting));
  // The host may still be loading. A reference gets no isolate until it has been authenticated.
  if (!isReference) supply.makeSpare(DEFAULT_MEMORY_MB);
}

// libuv may use io_uring to start watching stdin, so let it poll once. It watches nothing else.
setImmediate(() => setImmediate(confineAndGreet));
