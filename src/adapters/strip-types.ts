import { once } from "node:events";
import { Worker } from "node:worker_threads";

/**
 * Strips a function body's types, in a thread that is used once. In the application's own, 20 nested
 * `<T>(a =` would block it for seconds, and very deep nesting breaks Node's stripper for good.
 */
export async function stripTypes(body: string, timeoutMs: number, abort?: AbortSignal) {
  const deadline = AbortSignal.timeout(timeoutMs);
  const signal = AbortSignal.any(abort ? [abort, deadline] : [deadline]);
  const thread = new Worker(new URL("strip-thread.js", import.meta.url), {
    workerData: body,
    execArgv: ["--no-warnings"],
    env: {},
  });
  thread.on("error", () => {}); // One that comes after an abort has no other listener.
  try {
    return String((await once(thread, "message", { signal }))[0]);
  } catch (error) {
    if (!deadline.aborted) throw error;
    throw new DOMException(`stripping types took over ${timeoutMs} ms`, "TimeoutError");
  } finally {
    void thread.terminate();
  }
}
