// Runs cells under a limit on processes or descriptors, and prints how they end. It counts every
// process that it sees as its user's, so it needs a PID and a user namespace of its own.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { createRuntime } from "sealrun";
import { procNumber, templatesOf, until, workersOf } from "./processes.js";
import { nap, startWaiting, tally, times } from "./workers.js";

await using runtime = createRuntime();
await runtime.runRaw("1");

const print = (value) => console.log(JSON.stringify(value));
const limitTemplate = (name, most) =>
  execFileSync("prlimit", [`--pid=${templatesOf()[0]}`, `--${name}=${most}:`]);
const countTasks = () =>
  readdirSync("/proc")
    .filter(Number)
    .reduce((sum, pid) => sum + procNumber(pid, "status", "Threads"), 0);
const runMany = async (count) => print(tally(await times(count, () => runtime.runRaw(nap(100)))));

/** The first runs may get the workers that were ready. */
const firstRefusal = () =>
  until(async () => {
    const { category, error } = await runtime.runRaw("1");
    return category !== "completed" && { category, error };
  });

async function refuse(name, most, attempt = firstRefusal) {
  limitTemplate(name, most);
  print(await attempt());
  limitTemplate(name, 500);
  print(
    await until(async () => (await runtime.runRaw("1")).category === "completed" && "completed"),
  );
}

await {
  many: () => runMany(100),
  fewProcesses() {
    limitTemplate("nproc", countTasks() + 3);
    return runMany(40);
  },
  // The cell that runs would never make room.
  async spares() {
    const held = await startWaiting(runtime);
    await until(() => workersOf().length === 3);
    limitTemplate("nproc", countTasks());
    print((await runtime.runCode("1")).category);
    await held.finish();
  },
  noProcesses: () => refuse("nproc", 1),
  noDescriptors: () => refuse("nofile", 3),
  // The only cell that could make room is the caller.
  async nested() {
    const tools = { inner: () => refuse("nproc", 1) };
    await runtime.runRaw("await tools.inner()", { tools });
  },
}[process.argv[2]]();
