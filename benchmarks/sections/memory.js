// The proportional set size (PSS) and page tables of a framed host and its workers. Pages that they
// share with this process, such as Node's own code, count only in part.
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, OURS, STOCK } from "../drivers/hosts.js";
import { check } from "../measure.js";
import { trivial } from "../workloads.js";

const CELLS_EACH = 10;
/** Longer than a finished cell's worker is kept. */
const SETTLE_MS = 3000;
const WAIT = "yield_control(); await new Promise((resolve) => setTimeout(resolve, 600_000));";
const LITTER = "for (let n = 0; n < 2000; n++) globalThis.last = new Array(2000).fill(n);";

const CASES = [
  { name: "idle host", sessions: 0, target: 120 },
  {
    name: "each of 1,000 waiting cells over 100 sessions",
    sessions: 100,
    source: WAIT,
    target: 2,
  },
  {
    name: "each of 20 waiting cells that made 32 MB of garbage",
    sessions: 2,
    source: LITTER + WAIT,
  },
];

export async function* memory(bench) {
  const framed = (hosts) => hosts.find(({ protocol }) => protocol === "framed");
  for (const memoryCase of bench.select(CASES)) {
    const { name, target, sessions } = memoryCase;
    const megabytes = await measure(framed(OURS), memoryCase, bench);
    // The stock host refuses so many cells.
    const stock = sessions < 100 ? await measure(framed(STOCK), memoryCase, bench) : undefined;
    yield { name, megabytes, stock, target, met: target && megabytes <= target };
  }
}

async function measure(host, { name, sessions, source }, bench) {
  await using connection = await connect(host);
  check(await connection.openSession().run(trivial.source), trivial.expected);
  const idle = await settledMegabytes();
  if (sessions === 0) return idle;

  const cells = [];
  for (let opened = 0; opened < sessions; opened++) {
    bench.progress(name, opened, sessions);
    const session = connection.openSession();
    for (let count = 0; count < CELLS_EACH; count++) {
      cells.push({ session, ...(await session.execute(source)) });
    }
  }
  const loaded = await settledMegabytes();
  // A cell that had died would have improved the figure.
  for (const { session, cellId } of cells) check((await session.wait(cellId)).state, "yielded");
  return (loaded - idle) / cells.length;
}

/** The host under test is this process's only child. */
async function settledMegabytes() {
  await sleep(SETTLE_MS);
  let kilobytes = 0;
  for (const pid of descendantsOf(process.pid)) {
    kilobytes += Number(/^Pss: +(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))[1]);
    kilobytes += Number(/^VmPTE:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
  }
  return kilobytes / 1024;
}

function descendantsOf(pid) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
  );
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}
