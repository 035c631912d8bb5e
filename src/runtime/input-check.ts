// Checks a program's input against its JSON Schema. Both come from the client, and a `pattern` can
// take for ever, so the validator runs as a raw cell of sealrun's own, under a cell's limits.
import { readFileSync } from "node:fs";
import { packageFile } from "../addon/addon.js";
import { type Candidate, setupOf, unattested } from "../admission/admit.js";
import { SealrunError } from "../contract/errors.js";
import { DEFAULT_LIMITS } from "../contract/limits.js";
import { Cell, type SessionState } from "./cell/cell.js";
import { RequestFeed } from "./feed/feed.js";
import type { MemoryBudget } from "./memory-budget.js";
import { SessionStore } from "./store.js";
import type { Pool } from "./workers/pool.js";

/** CPU time, so that a busy machine refuses no good input. */
const CHECK_CPU_MS = 2000;
const LIMITS = { ...DEFAULT_LIMITS, cpuMs: CHECK_CPU_MS };
const TERMS = {
  rules: "codex",
  tools: [],
  limits: LIMITS,
  allowEval: false,
  globals: "web",
} as const;

const ignore = (): void => {};
const NO_DELEGATE = {
  started: ignore,
  callTool: ignore,
  cancelTool: ignore,
  notify: ignore,
  closed: ignore,
};

let source: string | undefined;

/** Rejects if the check itself failed, so that a dead worker is not blamed on the input. */
export async function findInputFault(
  schema: object,
  { inputJson, tenant, depth = 0, signal }: Candidate,
  isClosed: boolean,
  { pool, budget }: { pool: Pool; budget: MemoryBudget },
): Promise<string | undefined> {
  if (inputJson === undefined) return "no input was given";
  signal.throwIfAborted();
  const text = (source ??= readFileSync(packageFile("dist/worker/input-check.js"), "utf8"));
  using store = new SessionStore(Infinity, budget);
  store.set("schema", schema);
  store.set("purpose", isClosed ? "tool" : "standard");
  store.setJson("input", inputJson);
  const session: SessionState = {
    store,
    share: tenant,
    budget,
    pool,
    openCalls: 0,
    collected: ignore,
  };
  const listener = new RequestFeed().accept({ mode: "raw", text });
  const cell = new Cell("", session, {
    terms: TERMS,
    // Never a worker that has run the tenant's own code, which could have tampered with it.
    owner: `checker ${JSON.stringify(tenant)}`,
    depth,
    delegate: NO_DELEGATE,
    listener,
  });
  const ending = cell.observe({ yieldMs: Infinity });
  const cancel = (): void => void cell.terminate();
  signal.addEventListener("abort", cancel);
  cell.begin(() => unattested("raw", text, setupOf(TERMS)));
  const outcome = await ending.finally(() => signal.removeEventListener("abort", cancel));
  const { category = "host_failure", cause } = outcome.state === "ended" ? outcome : {};
  const [verdict] = outcome.output;
  if (category === "completed" && verdict?.type === "text") return verdict.text || undefined;
  if (category === "timed_out") return `checking it took over ${CHECK_CPU_MS} ms of CPU time`;
  if (category === "limit_exceeded") return "checking it took too much memory";
  throw new SealrunError("host_failure", cause ?? "the check of the input did not finish");
}
