// Kills journaled jobs at random moments, and resumes them until they finish. The judge is a ledger
// that the tool writes, and that sealrun knows nothing of.
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { isDeepStrictEqual } from "node:util";
import { postgresJournals } from "../../dist/journal/postgres.js";
import { replay } from "../../test/support/journals.js";
import { Postgres } from "../../test/support/postgres.js";
import { jsonLines, textsOf } from "../../test/support/processes.js";
import { Scratch } from "../../test/support/scratch.js";

const ROUNDS = 6;
const STEPS = ROUNDS * 5;
const LANES = 4;
const EARLY_SHARE = 0.2;
/** After the other kills, the lease is ended at once, so that the soak takes minutes and not hours. */
const LEASE_WAIT_SHARE = 0.1;
const STUCK_MS = 120_000;

/** Each input depends on chance, on the clock, and on the order of the answers so far. */
const JOB = `const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
let steps = 0;
let last = "";
async function pay() {
  const input = { step: steps++, after: last, chance: Math.random(), time: Date.now() };
  last = await tools.pay(input);
  text(JSON.stringify({ ...input, receipt: last }));
}
for (let round = 0; round < ${ROUNDS}; round++) {
  await pay();
  await sleep(Math.random() * 6);
  await Promise.all([pay(), pay(), pay(), sleep(3).then(pay)]);
}`;

const count = (counts, name) => (counts[name] = (counts[name] ?? 0) + 1);

/** A journal is a file, unless there is a database. Each attempt is then a race of two processes. */
class Job extends Scratch {
  constructor(postgres) {
    super();
    this.postgres = postgres;
    this.journal = this.path("journal");
  }

  /** Undefined if there is no journal. A torn line is left out. */
  async lines() {
    const text = await this.postgres?.textOf(this.journal);
    if (text) this.write("journal", text);
    if (!fs.existsSync(this.journal)) return undefined;
    return jsonLines(this.read("journal").replace(/[^\n]*$/, ""));
  }
}

/** Undefined if the job was already over. */
function placeOfKill(scratch, lines = [], linesBefore) {
  if (lines.at(-1)?.type === "end") return undefined;
  if (lines.length === 0) return "before the first line";
  if (lines.length === linesBefore) return "in a resume, before it wrote anything";
  const answered = new Set(lines.filter(({ type }) => type === "result").map(({ id }) => id));
  const open = lines.filter(({ type, id }) => type === "call" && !answered.has(id));
  if (open.length === 0) return "with no call open";
  const paid = new Set(jsonLines(scratch.read("ledger")).map(({ step }) => step));
  return open.some(({ inputJson }) => paid.has(JSON.parse(inputJson).step))
    ? "after an effect, before its result was written"
    : "after a call was written, before its effect";
}

async function attempt({ root, postgres }, { policy, step }, kill, tally) {
  const script = join(import.meta.dirname, "kills-job.js");
  const child = spawn(
    process.execPath,
    [script, root, policy, step, ...(postgres ? [postgres.url] : [])],
    {
      stdio: ["ignore", "pipe", "inherit"],
      timeout: STUCK_MS,
      env: postgres?.env,
    },
  );
  const closed = once(child, "close");
  const seen = {};
  let timer;
  for await (const line of createInterface(child.stdout)) {
    const { stage, settled, result, isBeaten } = JSON.parse(line);
    if (isBeaten) tally.beaten++;
    if (settled) count(tally.doubts, settled);
    if (result) Object.assign(seen, { result, ended: performance.now() });
    if (!stage) continue;
    seen[stage] = performance.now();
    if (stage === kill?.stage) timer = setTimeout(() => child.kill("SIGKILL"), kill.afterMs);
  }
  const [status, signal] = await closed;
  clearTimeout(timer);
  if (status !== 0 && signal !== "SIGKILL") throw new Error(`a job ended by ${signal ?? status}`);
  return { ...seen, wasKilled: signal !== null };
}

function judge(ledger, { category, cause, output }) {
  if (category !== "completed") return [`a job ended as ${category}: ${cause}`];
  const faults = Array.from({ length: STEPS }).flatMap((_, step) => {
    const times = ledger.filter((entry) => entry.step === step).length;
    return times === 1 ? [] : [`effect ${step} happened ${times} times`];
  });
  const byStep = (entries) => entries.toSorted((a, b) => a.step - b.step);
  const told = textsOf({ output }).map((text) => JSON.parse(text));
  if (!isDeepStrictEqual(byStep(told), byStep(ledger))) faults.push("the output is not the ledger");
  return faults;
}

/** `nextKill` says when to kill each attempt, if at all. */
async function finishJob({ policy, postgres }, nextKill, tally) {
  const scratch = new Job(postgres);
  try {
    scratch.write("reference", JSON.stringify(scratch.program("job.mjs", JOB)));
    scratch.write("ledger", "");
    let seen;
    for (let isOver = false; !isOver;) {
      const linesBefore = (await scratch.lines())?.length;
      const plan = { policy, step: linesBefore === undefined ? "run" : "resume" };
      const racers = Array.from({ length: postgres ? 2 : 1 }, nextKill);
      const all = await Promise.all(racers.map((kill) => attempt(scratch, plan, kill, tally)));
      seen = all.find(({ result }) => result) ?? all[0];
      const place = placeOfKill(scratch, await scratch.lines(), linesBefore);
      isOver = place === undefined;
      if (isOver) continue;
      if (!all.some(({ wasKilled }) => wasKilled)) throw new Error("nobody finished the job");
      if (Math.random() > LEASE_WAIT_SHARE) await postgres?.endLease(scratch.journal);
      count(tally.places, place);
      tally.kills++;
      if (linesBefore) tally.killedResumes++;
    }
    const ledger = jsonLines(scratch.read("ledger"));
    const { result } = await replay(scratch.path("journal"), { root: scratch.root });
    tally.faults.push(...new Set([result, seen.result ?? result].flatMap((r) => judge(ledger, r))));
    tally.jobs++;
    tally.effects += ledger.length;
    return seen;
  } finally {
    scratch.remove();
  }
}

/**
 * Starting a worker takes as long as the job, so most kills are timed from the first call of a tool.
 * The others fall around the start, where a resume replays its record and settles its doubts.
 */
function aim({ began, live, ended }) {
  return Math.random() < EARLY_SHARE
    ? { stage: "began", afterMs: Math.random() * (live - began) }
    : { stage: "live", afterMs: (Math.random() * (ended - live)) / 3 };
}

/** `policy` says how calls in doubt are settled. A kill that comes after the job's end is not counted. */
export async function killAndResume(wanted, { policy = "ledger", inDatabase, onJob } = {}) {
  await using postgres = inDatabase ? await Postgres.start() : undefined;
  await (postgres && postgresJournals(postgres.pool()).listUnfinished());
  const setup = { policy, postgres };
  const totals = { kills: 0, killedResumes: 0, beaten: 0, jobs: 0, effects: 0 };
  const tally = { ...totals, places: {}, doubts: {}, faults: [] };
  const lanes = Array.from({ length: LANES }, async () => {
    const timing = await finishJob(setup, () => undefined, tally);
    const nextKill = () => (tally.kills < wanted ? aim(timing) : undefined);
    while (tally.kills < wanted) {
      await finishJob(setup, nextKill, tally);
      onJob?.(tally);
    }
  });
  await Promise.all(lanes);
  return tally;
}

export async function kills(wanted, inDatabase) {
  const onJob = (tally) =>
    process.stderr.write(`${tally.kills} kills, ${tally.faults.length} faults\r`);
  const { faults, ...figures } = await killAndResume(wanted, { inDatabase, onJob });
  console.log(figures);
  return faults;
}
