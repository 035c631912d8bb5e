// Replays a journal, and prints its text and the peak memory of this process and of its worker.
import { replay } from "../../test/support/journals.js";
import { procNumber, workersOf } from "../../test/support/processes.js";
import { textOf } from "../drivers/cell.js";

const peakOf = (pid) => procNumber(pid, "status", "VmHWM") / 1024;

let worker = 0;
// The worker is gone by the time that the replay returns.
setInterval(() => (worker = Math.max(worker, ...workersOf().map(peakOf))), 10).unref();
const { result } = await replay(process.argv[2]);
console.log(JSON.stringify({ text: textOf(result), runtime: peakOf(process.pid), worker }));
