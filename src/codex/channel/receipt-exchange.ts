// How a host gets a signature when the key stays in the launcher's memory. They pass files through
// the plan's directory, which no sandboxed command can write.
import * as fs from "node:fs";
import { join } from "node:path";
import type { Signing } from "../../runtime/feed/signer.js";

const POLL_MS = 2;
/** A launcher that is alive may be held up, as by a slow reader of its output. */
const LONGEST_WAIT_MS = 60_000;

/** Its reader never sees half of it. */
function writeWhole(path: string, value: unknown): void {
  fs.writeFileSync(`${path}.part`, JSON.stringify(value));
  fs.renameSync(`${path}.part`, path);
}

function take(path: string) {
  const text = fs.readFileSync(path, "utf8");
  fs.rmSync(path);
  return JSON.parse(text);
}

/** For the host. It blocks, since evidence is written before Codex hears of the ending. */
export function askLauncher(directory: string, launcherPid: number): Signing {
  const sleeper = new Int32Array(new SharedArrayBuffer(4));
  function ask(request: object) {
    const path = join(directory, crypto.randomUUID());
    const deadline = performance.now() + LONGEST_WAIT_MS;
    try {
      writeWhole(`${path}.unsigned`, request);
      while (!fs.existsSync(`${path}.signed`)) {
        if (performance.now() > deadline) return undefined;
        process.kill(launcherPid, 0); // Sends nothing, and throws if the launcher has gone.
        Atomics.wait(sleeper, 0, 0, POLL_MS);
      }
      return take(`${path}.signed`);
    } catch {
      return undefined;
    }
  }
  return {
    signReceipt: (statement, salts) => ask({ statement, salts }),
    signLine: (hash) => ask({ hash }),
  };
}

/** For the launcher. */
export function signWhatWaits(directory: string, { signReceipt, signLine }: Signing): void {
  for (const name of fs.readdirSync(directory)) {
    if (!name.endsWith(".unsigned")) continue;
    const path = join(directory, name);
    const { hash, statement, salts } = take(path);
    const signed = hash === undefined ? signReceipt(statement, salts) : signLine(hash);
    writeWhole(path.replace(/unsigned$/, "signed"), signed);
  }
}
