// One attempt at the job of kills.js: node kills-job.js DIRECTORY ledger|again|assume run|resume [DATABASE]
// It prints a line as the run or resume begins, at its first call of a tool, and at its end.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "../../dist/index.js";

const [root, policy, action, journals] = process.argv.slice(2);
const [journal, ledger] = ["journal", "ledger"].map((name) => join(root, name));
const say = (event) => fs.writeSync(1, `${JSON.stringify(event)}\n`);

let calls = 0;

/** The effect is one write. The waits leave room for a kill on each side of it. */
async function pay(input) {
  if (calls++ === 0) say({ stage: "live" });
  await sleep(Math.random() * 3);
  const receipt = crypto.randomUUID();
  fs.appendFileSync(ledger, `${JSON.stringify({ ...input, receipt })}\n`);
  await sleep(Math.random() * 3);
  return receipt;
}

const SETTLE = {
  ledger({ step }) {
    const entries = fs.readFileSync(ledger, "utf8").split("\n").filter(Boolean);
    const entry = entries.map((line) => JSON.parse(line)).find((each) => each.step === step);
    return entry ? { result: entry.receipt } : "again";
  },
  // These two are wrong on purpose.
  again: () => "again",
  assume: () => ({ result: "assumed" }),
};

async function resume() {
  try {
    return await runtime.resume(journal);
  } catch (error) {
    if (/has no line of a journal/.test(error.message)) {
      fs.rmSync(journal);
      return run();
    }
    if (error.code !== "outcome_unknown") throw error;
    return runtime.resume(journal, {
      onDoubt({ callId, input }) {
        assert.ok(error.message.includes(`call ${callId}: pay`));
        const answer = SETTLE[policy](input);
        say({ settled: answer === "again" ? "called again" : "given its result" });
        return answer;
      },
    });
  }
}

const run = () => runtime.run(fs.readFileSync(join(root, "reference"), "utf8"), { journal });

await using runtime = createRuntime({ root, journals, tools: { pay } });
say({ stage: "began" });
try {
  say({ result: await (action === "resume" ? resume() : run()) });
} catch (error) {
  if (!journals || !/is in use|already exists|ended as completed/.test(error.message)) throw error;
  say({ isBeaten: true });
}
