// From spawning a host to its first result, against starting Node and doing nothing.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, OURS, STOCK } from "../drivers/hosts.js";
import { check, row, timed } from "../measure.js";
import { trivial } from "../workloads.js";

const TARGET = 2;

export async function* startup(bench, extraHosts) {
  for (const measurement of bench.select([{ name: "spawn to first result", samples: 15 }])) {
    const all = [...OURS, ...STOCK, ...extraHosts];
    const [node, ...results] = await bench.compare(measurement, [
      timed("node -e 0", "0", async () => {
        const [status] = await once(spawn(process.execPath, ["-e", "0"]), "exit");
        return String(status);
      }),
      ...all.map((host) => ({ name: host.name, sample: () => timeToFirstResult(host) })),
    ]);
    for (const [index, host] of all.entries()) {
      yield row(measurement.name, results[index], node, OURS.includes(host) ? TARGET : undefined);
    }
  }
}

async function timeToFirstResult(host) {
  const start = performance.now();
  await using connection = await connect(host);
  const session = await connection.openSession();
  check(await session.run(trivial.source), trivial.expected);
  return performance.now() - start;
}
