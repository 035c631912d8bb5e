import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const CHECKOUT = join(import.meta.dirname, "../..");
export const CLI = join(CHECKOUT, "dist/cli/sealrun.js");

/** Starts a program. `done` resolves to its status and all that it printed. */
export function start(command, args, { input, ...options } = {}) {
  const child = spawn(command, args, options);
  const printed = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => (printed[name] += text));
  }
  child.stdin.on("error", () => {});
  if (input !== null) child.stdin.end(input);
  const done = once(child, "close").then(([status, signal]) => ({ status, signal, ...printed }));
  return { child, printed, done };
}

export const node = (args, options) => start(process.execPath, args, options).done;
export const startCli = (args, options) => start(process.execPath, [CLI, ...args], options);
export const cli = (args, options) => startCli(args, options).done;

export async function until(isTrue, timeoutMs = 15_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const result = await isTrue();
    if (result) return result;
    assert.ok(Date.now() < deadline, `timed out waiting for ${isTrue}`);
    await sleep(10);
  }
}

/** For a server that cannot choose its own. */
export async function freePort() {
  await using server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return server.address().port;
}

function procFile(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

const childrenOf = (pid) =>
  procFile(pid, `task/${pid}/children`)
    .split(" ")
    .filter((child) => child && procFile(child, "cmdline").includes("worker/start.cjs"))
    .map(Number);

/** The live templates that a process has started. */
export const templatesOf = (pid = process.pid) => childrenOf(pid);

/** The live workers of those templates, with a cell or without. */
export const workersOf = (pid = process.pid) => templatesOf(pid).flatMap(childrenOf);

export const isAlive = (pid) => procFile(pid, "cmdline") !== "";
export const descriptorCount = (pid) => readdirSync(`/proc/${pid}/fd`).length;

/** A number from a file of "name: value" lines, such as `status` or `io`. */
export function procNumber(pid, file, name) {
  return Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(procFile(pid, file))?.[1] ?? 0);
}

export const textsOf = ({ output }) => output.map((item) => item.text);

/** The lines of an evidence log that tell of a run's end. */
export const endLines = (text) => jsonLines(text).filter(({ started }) => !started);

export const jsonLines = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
