// Takes the place of dist/worker/main.js in a copy of the package. It runs nothing, and answers each
// cell with the messages in plan.json, beside it.
import { readFileSync, readlinkSync, writeSync } from "node:fs";
import { join } from "node:path";

// These paths are right only in the copy.
const load = (path) => import(join(import.meta.dirname, "..", path));
const { BUILD_ID } = await load("generated/build.js");
const { encodeMessage, messageSplitter } = await load("ipc/framing.js");
const { FromWorker, ToWorker } = await load("ipc/messages.js");

/** One write, so that the runtime has every message before it can kill this process. */
function send(cell, messages) {
  const encode = ([kind, number = 0, text = ""]) => encodeMessage(kind, cell, number, text);
  writeSync(3, Buffer.concat(messages.map(encode)));
}

const splitter = messageSplitter(Infinity, ({ kind, cell }) => {
  if (kind === ToWorker.ping) send(0, [[FromWorker.pong]]);
  if (kind !== ToWorker.start) return;
  const plan = JSON.parse(readFileSync(join(import.meta.dirname, "plan.json"), "utf8"));
  send(cell, [...plan, [FromWorker.released]]);
});
process.stdin.on("data", (chunk) => splitter.push(chunk));

const greeting = {
  buildId: BUILD_ID,
  confinement: { seccomp: true, landlock: true },
  procEntry: process.platform === "linux" ? readlinkSync("/proc/self") : "",
};
send(0, [[FromWorker.ready, 0, JSON.stringify(greeting)]]);
