// The threads that make slow checks. A check that is no longer wanted ends with its thread.
import { once } from "node:events";
import type { Worker } from "node:worker_threads";
import { Turns } from "../plumbing/turns.js";
import { SchemaFault } from "./keywords.js";
import type { Purpose, Verdict } from "./verdict.js";

export interface CheckRequest {
  schemaJson: string;
  json: string;
  purpose: Purpose;
}

export type CheckReply = Verdict | { schemaFault: string };

/** Whose check it is. */
export interface Checking {
  /** Read only for a slow check. */
  readonly signal?: AbortSignal | undefined;
  /** The checks of one cell take turns, so that it cannot keep every thread. */
  readonly turns?: Turns | undefined;
}

const MOST_THREADS = 4;
/** A run's own time limit is usually lower. An honest check takes about a tenth of this. */
const [LEAST_MS, MS_PER_KIB] = [10_000, 5];
const IDLE_MS = 10_000;
const STACK_MB = 32;

const threadTurns = new Turns(MOST_THREADS);
const idle = new Map<Worker, NodeJS.Timeout>();

function takeThread(): Worker {
  for (const [thread, timer] of idle) {
    clearTimeout(timer);
    idle.delete(thread);
    thread.ref();
    return thread;
  }
  const { Worker: Thread } = process.getBuiltinModule("node:worker_threads");
  // The application's own flags and preloads are not for this.
  const options = { execArgv: [], env: {}, resourceLimits: { stackSizeMb: STACK_MB } };
  const thread = new Thread(new URL("thread.js", import.meta.url), options);
  return thread.on("error", () => idle.delete(thread));
}

function keepThread(thread: Worker): void {
  const end = () => idle.delete(thread) && void thread.terminate();
  idle.set(thread, setTimeout(end, IDLE_MS).unref());
  thread.unref();
}

const refusal = (message: string): Verdict => ({ issues: [{ message }], unlisted: [] });

export async function checkInThread(request: CheckRequest, checking: Checking): Promise<Verdict> {
  const { signal } = checking;
  using _own = await checking.turns?.take(signal);
  using _shared = await threadTurns.take(signal);
  const limitMs = LEAST_MS + Math.ceil(request.json.length / 1024) * MS_PER_KIB;
  const deadline = AbortSignal.timeout(limitMs);
  const thread = takeThread();
  let reply: CheckReply;
  try {
    // oxlint-disable-next-line unicorn/require-post-message-target-origin -- it is no window
    thread.postMessage(request);
    [reply] = await once(thread, "message", {
      signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
    });
  } catch (error) {
    void thread.terminate();
    if (deadline.aborted) return refusal(`checking it took over ${limitMs} ms`);
    if (Object(error).code !== "ERR_WORKER_OUT_OF_MEMORY") throw error;
    return refusal("checking it took too much memory");
  }
  keepThread(thread);
  if ("schemaFault" in reply) throw new SchemaFault(reply.schemaFault);
  return reply;
}
