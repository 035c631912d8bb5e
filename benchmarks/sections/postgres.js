// Whether concurrent runs share their commits. The database is on this machine, with its defaults.
import { createRuntime } from "../../dist/index.js";
import { postgresJournals } from "../../dist/journal/postgres.js";
import { Postgres } from "../../test/support/postgres.js";
import { check, row } from "../measure.js";
import { distinct } from "../workloads.js";

const TARGET = 1 / 5;
const CASE = { name: "1,000 calls, on 10 connections", samples: 5 };

/** The time is from when every run has begun until the last call, for each 1,000 calls. */
function contender(runtime, runs, calls) {
  const code = `await tools.meet(); let sum = 0; while (sum < ${calls}) sum += await tools.one(); return sum;`;
  async function sample() {
    const allThere = Promise.withResolvers();
    let [there, began, ended] = [0, 0, 0];
    function meet() {
      if (++there === runs) allThere.resolve(void (began = performance.now()));
      return allThere.promise;
    }
    const tools = { meet, one: () => ((ended = performance.now()), 1) };
    const run = () => runtime.runCode(distinct(code), { tools, journal: crypto.randomUUID() });
    for (const { value, error } of await Promise.all(Array.from({ length: runs }, run))) {
      check(error?.message ?? String(value), String(calls));
    }
    return ((ended - began) * 1000) / (runs * calls);
  }
  return { name: `${runs} run${runs > 1 ? "s" : ""}`, sample };
}

export async function* postgres(bench) {
  if (bench.select([CASE]).length === 0) return;
  await using server = await Postgres.start();
  await using runtime = createRuntime({ journals: postgresJournals(server.pool({ max: 10 })) });
  const [many, one] = await bench.compare(CASE, [
    contender(runtime, 200, 100),
    contender(runtime, 1, 1000),
  ]);
  yield row(CASE.name, many, one, TARGET);
}
