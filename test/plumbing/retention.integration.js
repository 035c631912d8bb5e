// A short string that is kept must not keep the large message that it was cut from.
import assert from "node:assert/strict";
import { CHECKOUT, node } from "../support/processes.js";

/** Runs `step` with 20 values of `n`, and returns how many MB stayed on the heap. */
async function retainedMb(setUp, step) {
  const script = `${setUp}
    const heap = () => (gc(), process.memoryUsage().heapUsed + process.memoryUsage().external);
    const before = heap();
    for (let n = 0; n < 20; n++) { ${step} }
    heap();
    await new Promise((resolve) => setTimeout(resolve, 50));
    console.log((heap() - before) / 1e6);
    process.exit(kept ? 0 : 1);`;
  const args = ["--expose-gc", "--input-type=module", "-e", script];
  const { status, stdout, stderr } = await node(args, { cwd: CHECKOUT });
  assert.equal(status, 0, stderr);
  return Number.parseFloat(stdout);
}

describe("20 messages of 2 MB leave little behind", () => {
  it("in the keys of a store", async () => {
    const retained = await retainedMb(
      `import { createRuntime } from "sealrun";
       const kept = createRuntime().openRawSession();`,
      `const { error } = await kept.run(
         \`store("a rather long key \${n}", "x".repeat(2e6)); store("a rather long key \${n}", 0)\`);
       if (error) throw new Error(error);`,
    );
    assert.ok(retained < 10, `${retained} MB`);
  });

  it("in the ids and payloads of frames", async () => {
    const retained = await retainedMb(
      `import { parseEnvelope } from "./dist/plumbing/json.js";
       const kept = [];`,
      `const frame = JSON.stringify({ id: 1e15 + n, name: "a rather long name " + n, pad: "x".repeat(2e6) });
       const { id, name } = parseEnvelope(frame, (key) => key === "id");
       kept.push(id, name);`,
    );
    assert.ok(retained < 10, `${retained} MB`);
  });
});
