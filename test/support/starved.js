// Tries one operation with 0, 1, 2… descriptors left, until it works, and prints each outcome.
// Run it only in a PID namespace of its own: the fault that it looks for kills the process group.
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { createRuntime, pin } from "sealrun";
import { connect } from "sealrun/client";
import { connectMcp } from "sealrun/mcp";
import { AppServer } from "../../dist/codex/driver/app-server.js";
import { runInForeground } from "../../dist/codex/driver/foreground.js";
import { spawn } from "../../dist/plumbing/spawn.js";
import { spawnEarly } from "../../dist/runtime/workers/template.js";
import { Channels } from "../../dist/target/channels.js";
import { Shell } from "../../dist/target/shell.js";
import { connectSsh } from "../../dist/target/ssh.js";
import { CLI } from "./processes.js";

const [name, root, mcpServer] = process.argv.slice(2);

function requireCompleted({ category, error }) {
  if (category !== "completed") throw new Error(`${category}: ${error}`);
}

async function useHost(protocol, ...args) {
  await using host = await connect({
    command: process.execPath,
    args: [CLI, "host", ...args],
    protocol,
  });
  requireCompleted(await host.runRaw("1"));
}

const operations = {
  async kill() {
    const child = spawn("/bin/sleep", ["9"]);
    child.kill("SIGKILL");
    await once(child, "close");
  },
  async raw() {
    await using runtime = createRuntime();
    requireCompleted(await runtime.runRaw("1"));
  },
  async reference() {
    const reference = await pin(`${root}/job.mjs`, { root });
    await using runtime = createRuntime({ root });
    requireCompleted(await runtime.run(reference));
  },
  early() {
    spawnEarly();
    return operations.raw();
  },
  framed: () => useHost("framed"),
  grpc: () => useHost("grpc", "--listen", "grpc+stdio://"),
  async mcp() {
    await (await connectMcp({ mcpServers: { t: JSON.parse(mcpServer) } })).close();
  },
  async foreground() {
    const stop = new AbortController();
    const ended = runInForeground("/bin/sleep", ["9"], {}, stop.signal);
    stop.abort();
    await ended;
  },
  async appServer() {
    const script = `read -r _; echo '{"id":1}'; read -r _`;
    await using server = new AppServer("/bin/sh", ["-c", script], { cwd: "/", env: {} }, {});
    await server.request("initialize", {});
  },
  async ssh() {
    await using carrier = await connectSsh({ host: "stand-in" });
    const channels = new Channels(carrier);
    const shells = [];
    try {
      while (shells.length < 2) shells.push(await Shell.open(channels));
    } finally {
      for (const shell of shells) await shell.close();
    }
  },
};

const attempt = () =>
  operations[name]().then(
    () => "ok",
    (error) => error.message,
  );

function takeAllDescriptors() {
  const taken = [];
  for (;;) {
    try {
      taken.push(openSync("/dev/null"));
    } catch {
      return taken;
    }
  }
}

// This loads whatever is loaded on first use, and stdout.
await operations[name]();
console.log(JSON.stringify("ok"));
for (let left = 0, outcome; outcome !== "ok"; left++) {
  const taken = takeAllDescriptors();
  if (left > taken.length) throw new Error("it never worked");
  for (const descriptor of taken.splice(0, left)) closeSync(descriptor);
  outcome = await attempt();
  for (const descriptor of taken) closeSync(descriptor);
  console.log(JSON.stringify(outcome));
}
