// Runs cells under a limit on processes or descriptors, and prints how they end. It counts every
// process that it sees as its user's, so it needs a PID and a user namespace of its own.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { createRuntime } from "sealrun";
import { procNumber, templatesOf, until } from "./processes.js";
import { nap, tally, times } from "./workers.js";

await using runtime = createRuntime();
await runtime.runRaw("1");

const print = (value) => console.log(JSON.stringify(value));
const limitTemplate = (name, most) =>
  execFileSync("prlimit", [`--pid=${templatesOf()[0]}`, `--${name}=${most}:`]);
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
    const pids = readdirSync("/proc").filter(Number);
    const tasks = pids.reduce((sum, pid) => sum + procNumber(pid, "status", "Threads"), 0);
    limitTemplate("nproc", tasks + 3);
    return runMany(40);
  },
  noProcesses: () => refuse("nproc", 1),
  noDescriptors: () => refuse("nofile", 3),
  // The only cell that could make room is the caller.
  async nested() {
    const tools = { inner: () => refuse("nproc", 1) };
    await runtime.runRaw("await tools.inner()", { tools });
  },
}[process.argv[2]]();
