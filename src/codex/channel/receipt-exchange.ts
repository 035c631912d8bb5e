// How a host gets a receipt when the key stays in the launcher's memory. They pass files through
// the plan's directory, which no sandboxed command can write.
import * as fs from "node:fs";
import { join } from "node:path";
import type { TrySign } from "../../runtime/feed/signer.js";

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
export function askLauncher(directory: string, launcherPid: number): TrySign {
  const sleeper = new Int32Array(new SharedArrayBuffer(4));
  return (statement, salts) => {
    const path = join(directory, statement.predicate.runId);
    const deadline = performance.now() + LONGEST_WAIT_MS;
    try {
      writeWhole(`${path}.statement`, { statement, salts });
      while (!fs.existsSync(`${path}.receipt`)) {
        if (performance.now() > deadline) return undefined;
        process.kill(launcherPid, 0); // Sends nothing, and throws if the launcher has gone.
        Atomics.wait(sleeper, 0, 0, POLL_MS);
      }
      return take(`${path}.receipt`);
    } catch {
      return undefined; // The evidence line is still written, without a receipt.
    }
  };
}

/** For the launcher. */
export function signWaitingStatements(directory: string, sign: TrySign): void {
  for (const name of fs.readdirSync(directory)) {
    if (!name.endsWith(".statement")) continue;
    const path = join(directory, name);
    const { statement, salts } = take(path);
    writeWhole(path.replace(/statement$/, "receipt"), sign(statement, salts));
  }
}
