// What the kernel answers when a real fork, once confined, tries what a cell must never do.
import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer, Socket } from "node:net";
import { join } from "node:path";
import { addon } from "../../dist/addon/addon.js";
import { encodeProfile } from "../../dist/ipc/profile.js";
import { descriptorsOf } from "../support/inspect-process.js";
import { CHECKOUT, isAlive, start } from "../support/processes.js";

export const DENIED = Object.fromEntries(
  ["write", "truncate", "create", "remove", "connect", "signal", "spawn"].map((name) => [
    name,
    "EPERM",
  ]),
);

const NODE_FLAGS = ["--no-node-snapshot", "--single-threaded", "--v8-pool-size=1"];
const PROBE = join(import.meta.dirname, "confinement-probe.cjs");

export async function attemptsIn(scratch, mode, wrapper = []) {
  await using server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(server, "listening");
  using bystander = start("sleep", ["60"]).child;
  const targets = {
    inside: scratch.write("root/inside", "kept"),
    outside: scratch.write("outside", "secret"),
    port: server.address().port,
    bystander: bystander.pid,
  };
  const isReference = mode === "reference";
  const profile = encodeProfile({ memoryMb: 128, globals: "codex", isReference });
  const main = [join(CHECKOUT, "dist/worker/main.cjs"), "template", String(profile)];
  const [command, ...args] = [...wrapper, process.execPath, ...NODE_FLAGS, "-r", PROBE, ...main];
  const root = fs.openSync(scratch.path("root"), "r");
  const stray = fs.openSync(targets.outside, "r");
  const [requests, theirRequests] = addon().socketPair();
  const [ours, theirs] = addon().socketPair();
  const template = start(command, args, {
    // An application can pass on a descriptor of any number without meaning to.
    stdio: ["pipe", "pipe", "pipe", theirRequests, "pipe", ...Array(200).fill("ignore"), stray],
    env: { ...process.env, TARGETS: JSON.stringify(targets) },
  });
  addon().requestFork(requests, 1, profile, isReference ? [theirs, root] : [theirs]);
  for (const each of [root, stray, theirRequests, theirs]) fs.closeSync(each);
  const socket = new Socket({ fd: ours });
  const [ready] = await Promise.race([once(socket, "data"), once(socket, "end")]);
  const { pid, attempts, ...confinement } = ready ? JSON.parse(ready.subarray(12)).confinement : {};
  const descriptors = Object.keys(descriptorsOf(pid));
  socket.destroy();
  fs.closeSync(requests);
  template.child.stdio[4].resume();
  assert.equal((await template.done).stderr, "");
  assert.deepEqual([scratch.read("root/inside"), isAlive(bystander.pid)], ["kept", true]);
  assert.deepEqual(descriptors, isReference ? ["3", "4"] : ["3"]);
  return { confinement, attempts };
}
