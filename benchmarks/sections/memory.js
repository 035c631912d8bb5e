// The proportional set size (PSS) of our host and its workers. Pages that they share with this
// process, such as Node's own code, count only in part.
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, OURS } from "../drivers/hosts.js";
import { check } from "../measure.js";
import { trivial } from "../workloads.js";

const SESSIONS = 100;
const CELLS_EACH = 10;
const SETTLE_MS = 500;
const WAITING = "yield_control(); await new Promise((resolve) => setTimeout(resolve, 600_000));";
const IDLE = { name: "idle host with one worker", target: 120 };
const PER_CELL = { name: "each of 1,000 waiting cells over 100 sessions", target: 2.5 };

export async function* memory(bench) {
  const wanted = bench.select([IDLE, PER_CELL]);
  if (wanted.length === 0) return;
  await using connection = await connect(OURS.find(({ protocol }) => protocol === "framed"));
  check(await connection.openSession().run(trivial.source), trivial.expected);
  const idle = await settledMegabytes();
  if (wanted.includes(IDLE)) yield sizeRow(IDLE, idle);
  if (!wanted.includes(PER_CELL)) return;

  for (let opened = 0; opened < SESSIONS; opened++) {
    bench.progress(PER_CELL.name, opened, SESSIONS);
    const session = connection.openSession();
    for (let cell = 0; cell < CELLS_EACH; cell++) {
      check((await session.execute(WAITING)).state, "yielded");
    }
  }
  yield sizeRow(PER_CELL, ((await settledMegabytes()) - idle) / (SESSIONS * CELLS_EACH));
}

function sizeRow({ name, target }, megabytes) {
  return { name, megabytes, target, met: megabytes <= target };
}

/** The host under test is this process's only child. */
async function settledMegabytes() {
  await sleep(SETTLE_MS);
  let kilobytes = 0;
  for (const pid of descendantsOf(process.pid)) {
    kilobytes += Number(/^Pss: +(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))[1]);
  }
  return kilobytes / 1024;
}

function descendantsOf(pid) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
  );
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}
