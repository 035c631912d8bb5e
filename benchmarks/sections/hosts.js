// Our host beside the stock one, on each protocol.
import { timePerCell } from "../drivers/cell.js";
import { connect, OURS, STOCK } from "../drivers/hosts.js";
import { row } from "../measure.js";
import { WORKLOADS } from "../workloads.js";

export async function* hosts(bench, extraHosts) {
  const workloads = bench.select(WORKLOADS.filter(({ targets }) => targets.framed));
  if (workloads.length === 0) return;
  const all = [...STOCK, ...OURS, ...extraHosts];
  await using stack = new AsyncDisposableStack();
  const connections = [];
  for (const host of all) connections.push(stack.use(await connect(host)));
  // Sessions are opened when first needed and then kept, so no host pays for closing them.
  const sessions = all.map(() => []);

  for (const workload of workloads) {
    const { sessions: count = 1 } = workload;
    for (const [index, open] of sessions.entries()) {
      while (open.length < count) open.push(await connections[index].openSession());
    }
    const results = await bench.compare(
      workload,
      all.map(({ name }, index) => ({
        name,
        sample: () => timePerCell(sessions[index].slice(0, count), workload),
      })),
    );
    for (const [index, host] of all.entries()) {
      if (STOCK.includes(host)) continue;
      const stock = results[STOCK.findIndex(({ protocol }) => protocol === host.protocol)];
      const target = OURS.includes(host) ? workload.targets[host.protocol] : undefined;
      yield row(workload.name, results[index], stock, target);
    }
  }
}
