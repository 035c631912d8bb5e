// The life of a worker: it confines itself, and then runs one cell at a time on its only thread. It
// never returns to Node's event loop, whose threads a fork does not have.
import { addon } from "../addon/addon.js";
import { CATEGORIES } from "../contract/categories.js";
import { RULES } from "../contract/rules.js";
import { BUILD_ID } from "../generated/build.js";
import { type CellSetup, FromWorker, type Greeting, ROOT_DESCRIPTOR } from "../ipc/messages.js";
import { authenticate } from "../seal/authenticate.js";
import { CELL_COMPLETED, NEEDS_PARSER } from "./guest/engine.js";
import type { Sandbox, SealedSources } from "./sandbox.js";

/** Lets a cell's reply reach its client before the next context is made, as 2 cores need. */
const RENEW_DELAY_MS = 1;
/** A session that came back this soon is waiting for its next context, so that is not delayed. */
const HURRY_MS = 3;

const { queue, awaitStart, exitWith } = addon();
const setupOfCell = (): CellSetup => JSON.parse(addon().setupJson());

export function work(sandbox: Sandbox, isFork: boolean): never {
  try {
    if (!sandbox.startMeter()) exitWith(FromWorker.fatal, "its memory cannot be limited");
    const confinement = addon().confine(sandbox.profile.isReference, isFork);
    queue(
      FromWorker.ready,
      0,
      JSON.stringify({ buildId: BUILD_ID, confinement } satisfies Greeting),
    );
    awaitStart(-1);
    if (sandbox.profile.isReference) runReference(sandbox);
    else runRawCells(sandbox);
  } catch {
    if (sandbox.isDisposed) exitWith(FromWorker.outOfMemory, "");
  }
  return exitWith(FromWorker.released, "");
}

/** The isolate is not entered unless every file is authentic. */
function runReference(sandbox: Sandbox): void {
  const { sealed, limits } = setupOfCell();
  if (!sealed) return;
  const { files, imports, policy } = sealed;
  const rules = { root: ROOT_DESCRIPTOR, policy, sourceBytes: limits.sourceBytes };
  const sources = files.map((file) => authenticate(file, rules));
  const ids: SealedSources[0] = [];
  for (const [index, source] of sources.entries()) {
    if ("check" in source) return queue(FromWorker.ended, CATEGORIES.indexOf(source.category), "");
    ids.push(source.sealedId, imports ? (files[index]?.path ?? "") : "");
  }
  queue(FromWorker.claimed, 0, "");
  sandbox.start([ids, Object.entries(imports ?? {}).flat()]);
}

/** The runtime closes the socket of a worker that it does not keep. */
function runRawCells(sandbox: Sandbox): void {
  // Most workers get no second cell, so only that one waits for its context.
  for (let delayMs = -1; runRawCell(sandbox) === CELL_COMPLETED;) {
    queue(FromWorker.released, 1, "");
    const endedAt = Date.now();
    const hasNext = awaitStart(delayMs);
    sandbox.renew();
    if (!hasNext) awaitStart(-1);
    delayMs = Date.now() - endedAt < HURRY_MS ? 0 : RENEW_DELAY_MS;
  }
}

function runRawCell(sandbox: Sandbox): number {
  queue(FromWorker.claimed, 0, "");
  const ending = sandbox.start();
  if (ending !== NEEDS_PARSER) return ending;
  const { code: { text, dialect } = { text: "" }, rules } = setupOfCell();
  const returnsLast = (dialect?.forms ?? "any") === "any";
  queue(FromWorker.parsingText, 0, "");
  return sandbox.resume(
    sandbox.parse(text, { returnsLast, keepsMeaning: RULES[rules].keepsMeaning }),
  );
}
