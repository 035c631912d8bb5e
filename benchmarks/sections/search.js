// What hundreds of tools cost a search and a run. They are those of real MCP servers.
import { createRuntime } from "../../dist/index.js";
import { realTools } from "../../test/support/real-tools.js";
import { HELD_OUT, TUNING } from "../../test/tools/search-queries.js";
import { row, timed } from "../measure.js";
import { distinct } from "../workloads.js";

const SEARCH_TARGET_MS = 10;
const RUN_TARGET = 1.3;
const QUERIES = [...TUNING, ...HELD_OUT].map(({ query }) => query);

async function searching(count, stack) {
  const runtime = stack.use(createRuntime({ tools: await realTools(count) }));
  let turn = 0;
  const next = () => QUERIES[turn++ % QUERIES.length];
  return timed(`${count} tools`, "true", () =>
    String(runtime.searchTools(next()).names.length > 0),
  );
}

async function running(count, stack) {
  const runtime = stack.use(createRuntime({ tools: await realTools(count) }));
  const code = "return tools.mcp__files__read_file({ path: 'a' });";
  const run = async () => (await runtime.runCode(distinct(code))).value;
  return timed(`${count} tool${count > 1 ? "s" : ""}`, "mcp__files__read_file", run);
}

const CASES = [
  { name: "a search", samples: 144, make: searching, counts: [4500, 450] },
  { name: "a run of one call", samples: 300, make: running, counts: [450, 1] },
];

export async function* search(bench) {
  for (const each of bench.select(CASES)) {
    await using stack = new AsyncDisposableStack();
    const contenders = [];
    for (const count of each.counts) contenders.push(await each.make(count, stack));
    const [many, few] = await bench.compare(each, contenders);
    yield row(
      each.name,
      many,
      few,
      each.make === running ? RUN_TARGET : SEARCH_TARGET_MS / few.median,
    );
  }
}
