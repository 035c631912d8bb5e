// Node's `spawn`, made safe for when no process starts. Node then returns a child whose `kill()`
// signals process 0, which is this process's whole group. If descriptors ran out, the child also
// lacks the streams that its type promises.
// oxlint-disable-next-line no-restricted-imports -- this is the one place that may
import { type ChildProcess, spawn as nodeSpawn } from "node:child_process";
import { PassThrough, Readable } from "node:stream";
import * as util from "node:util";

/** A child that did not start has no `pid`. It emits "error" and "close", but never "exit". */
export const spawn = new Proxy(nodeSpawn, {
  apply(target, _this, args) {
    let child: ChildProcess;
    try {
      child = Reflect.apply(target, undefined, args);
    } catch (error) {
      throw explain(error);
    }
    if (child.pid !== undefined) return child;
    child.kill = () => false;
    child.stdin ??= new PassThrough();
    child.stdout ??= Readable.from([]);
    child.stderr ??= Readable.from([]);
    return child.on("error", explain);
  },
});

/** Node gives only the code, as in "spawn ssh EMFILE". */
function explain(error: unknown): unknown {
  if (error instanceof Error && "errno" in error && typeof error.errno === "number") {
    error.message += `: ${util.getSystemErrorMessage(error.errno)}`;
  }
  return error;
}
