// A worker process: it owns isolates, so that whatever a cell does to V8 costs only this process.
import { hash } from "node:crypto";
import { readlinkSync } from "node:fs";
import { Socket } from "node:net";
import { addon } from "../addon/addon.js";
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

function receive(message: Message): void {
  const { kind, cell, number, text } = message;
  if (kind === ToWorker.ping) return send(FromWorker.pong);
  if (kind !== ToWorker.start) return tasks.get(cell)?.receive(message);
  const task = new CellTask(cell, ownSlice(text, 0, number), supply);
  tasks.set(cell, task);
  void task.run(text.slice(number)).then(() => tasks.delete(cell));
}

const splitter = messageSplitter(Infinity, receive);
new Socket({ fd: 0, readable: true })
  .on("data", (chunk: Buffer) => splitter.push(chunk))
  .on("close", () => addon().exitNow());

// What reads a file on first use must be used now: the time zone, and OpenSSL's set-up.
new Date().getTimezoneOffset();
if (isReference) hash("sha256", "");

function confineAndGreet(): void {
  const procEntry = process.platform === "linux" ? readlinkSync("/proc/self") : "";
  const confinement = addon().confine(isReference ? ROOT_DESCRIPTOR : undefined);
  const greeting: Greeting = { buildId: BUILD_ID, confinement, procEntry };
  send(FromWorker.ready, JSON.stringify(greeting));
}

// libuv may use io_uring to start watching stdin, so let it poll once. It watches nothing else.
setImmediate(() => setImmediate(confineAndGreet));
