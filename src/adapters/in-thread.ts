import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { LONGEST_NODE_DELAY_MS } from "../plumbing/timer.js";

/**
 * Has a script rewrite the model's code, in a thread that is used once. Some code takes a parser
 * minutes, which the application's own thread must not wait for.
 */
export async function inThread(script: URL, code: string, timeoutMs: number, abort?: AbortSignal) {
  const deadline = AbortSignal.timeout(Math.min(timeoutMs, LONGEST_NODE_DELAY_MS));
  const signal = AbortSignal.any(abort ? [abort, deadline] : [deadline]);
  const thread = new Worker(script, { workerData: code, execArgv: ["--no-warnings"], env: {} });
  thread.on("error", () => {}); // One that comes after an abort has no other listener.
  try {
    return String((await once(thread, "message", { signal }))[0]);
  } catch (error) {
    if (!deadline.aborted) throw error;
    throw new DOMException(`parsing the code took over ${timeoutMs} ms`, "TimeoutError");
  } finally {
    void thread.terminate();
  }
}
