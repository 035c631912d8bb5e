// Runs source with a journal, or resumes that journal: node journaled-job.js JOURNAL [SOURCE]
// It prints a line for each effect and one for the ending. The tool `hold` waits for the end of stdin.
import { writeSync } from "node:fs";
import { text } from "node:stream/consumers";
import { createRuntime } from "sealrun";

const [journal, source] = process.argv.slice(2);
const say = (event) => writeSync(1, `${JSON.stringify(event)}\n`);

function act(effect) {
  say({ effect });
  return effect;
}

const tools = {
  act,
  hold: () => act("hold") && text(process.stdin),
  large: () => "x".repeat(2 ** 17),
};
await using runtime = createRuntime({ tools });
const running = source ? runtime.runRaw(source, { journal }) : runtime.resume(journal);
await running.then(
  ({ category, cause = "" }) => say({ ending: `${category}: ${cause}` }),
  ({ code, message }) => say({ ending: `${code}: ${message}` }),
);
