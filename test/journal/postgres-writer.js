// Runs code with a journal in PostgreSQL: node postgres-writer.js URL JOURNAL WHERE
// It prints a line for each effect and one for the ending, and stops itself at WHERE in its second call.
import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "sealrun";

const [journals, journal, where] = process.argv.slice(2);
const say = (event) => writeSync(1, `${JSON.stringify(event)}\n`);

async function freezeIf(place, n) {
  if (place !== where || n !== 2) return;
  await sleep(100);
  say({ frozen: true });
  process.kill(process.pid, "SIGSTOP");
}

async function act(n) {
  say({ effect: n });
  await freezeIf("tool", n);
}

async function approve({ input }) {
  await freezeIf("approve", input);
  return true;
}

await using runtime = createRuntime({ journals, tools: { act }, approve });
const code = "for (const n of [1, 2, 3]) await tools.act(n);";
const { category, error } = await runtime.runCode(code, { journal });
say({ ending: `${category}: ${error?.message}` });
