// Starts hosts for the tests that speak to them without sealrun's client.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CHECKOUT, procNumber, until } from "./processes.js";

export const HOST = join(CHECKOUT, "dist/cli/sealrun-host.js");
export const MAX_MESSAGE_BYTES = 64 * 2 ** 20;
export const FOREVER = "await new Promise(() => {})";
export const THOUSAND_CALLS = `
  const results = await Promise.all(Array.from({ length: 1000 }, (_, n) => tools.echo({ n })));
  text(results.filter(({ n }, index) => n === index).length);`;

/** `exited` resolves to the status and stderr. */
export function spawnHost(args = [], command = HOST) {
  const child = spawn(command, args, { env: { PATH: process.env.PATH } });
  let stderr = "";
  child.stderr.on("data", (text) => (stderr += text));
  child.stdin.on("error", () => {});
  const exited = once(child, "close").then(([status]) => ({ status, stderr }));
  async function stop() {
    child.kill("SIGKILL");
    child.stdout.destroy();
    await exited;
  }
  return { child, pid: child.pid, exited, stop, [Symbol.asyncDispose]: stop };
}

/** Starts a listener on a free port. `url` is its start-up line. */
export async function listen(scheme, args = [], command = HOST) {
  const host = spawnHost(["--listen", `${scheme}://127.0.0.1:0`, ...args], command);
  let stdout = "";
  host.child.stdout.on("data", (text) => (stdout += text));
  await until(() => stdout.includes("\n") || host.child.exitCode !== null);
  if (!stdout) assert.fail((await host.exited).stderr);
  return { ...host, url: stdout.trim(), stdout: () => stdout };
}

/** What a peer has sent, in order. */
export class Inbox {
  all = [];
  #isEnded = false;
  #changes = new EventEmitter().setMaxListeners(0);

  add(message) {
    this.all.push(message);
    this.#changes.emit("change");
  }

  end() {
    this.#isEnded = true;
    this.#changes.emit("change");
  }

  /** The first message that fits, whether it has come or is still to come. */
  async find(isWanted) {
    for (let index = 0; ; index++) {
      while (index === this.all.length) {
        assert.ok(!this.#isEnded, `the stream ended without ${isWanted}`);
        await once(this.#changes, "change");
      }
      if (isWanted(this.all[index])) return this.all[index];
    }
  }
}

/** Tries to send 256 MiB. A notification needs no answer, so only back-pressure holds it up. */
export const FLOOD = {
  args: ["--output-bytes", String(2 ** 28)],
  source: `
    const block = "x".repeat(2 ** 20);
    for (let n = 0; n < 250; n++) {
      notify(block);
      await new Promise((resolve) => setTimeout(resolve));
    }`,
};

/** While `stream` is paused the host must stop reading from its worker, and go on afterwards. */
export async function assertStaysFlat(pid, stream, flood) {
  const residentMb = () => procNumber(pid, "status", "RssAnon") / 1024;
  const bytesRead = () => procNumber(pid, "io", "rchar");
  const [memoryBefore, readBefore] = [residentMb(), bytesRead()];
  stream.pause();
  flood();
  await until(() => bytesRead() - readBefore > 2 ** 20);
  await until(async () => {
    const read = bytesRead();
    await sleep(300);
    return bytesRead() - read < 2 ** 16;
  });
  const growth = residentMb() - memoryBefore;
  assert.ok(growth < 100, `the host grew by ${Math.round(growth)} MiB`);
  const readWhilePaused = bytesRead();
  stream.resume();
  await until(() => bytesRead() - readWhilePaused > 2 ** 21);
}
