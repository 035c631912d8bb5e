import assert from "node:assert/strict";
import * as fs from "node:fs";
import { createRuntime } from "sealrun";
import { cli, procNumber, templatesOf, workersOf } from "../support/processes.js";
import { need } from "../support/requirements.js";
import { useScratch } from "../support/scratch.js";
import { attemptsIn, DENIED } from "./attempts.js";

describe("a confined worker", () => {
  const scratch = useScratch();

  it("for raw cells opens no file or socket, and starts or signals no process", async () => {
    const { confinement, attempts } = await attemptsIn(scratch, "raw");
    assert.equal(confinement.seccomp, true);
    assert.deepEqual(attempts, { ...DENIED, readInside: "EPERM", readOutside: "EPERM" });
  });

  it("for references can only read", async () => {
    const { confinement, attempts } = await attemptsIn(scratch, "reference");
    assert.equal(confinement.seccomp, true);
    assert.partialDeepStrictEqual(attempts, { ...DENIED, readInside: "allowed" });
  });

  it("for references reads nothing outside the root", async function () {
    need(this, "landlock");
    const { confinement, attempts } = await attemptsIn(scratch, "reference");
    assert.equal(confinement.landlock, true);

    assert.deepEqual(attempts, { ...DENIED, readInside: "allowed", readOutside: "EACCES" });
  });

  // Without a fork, the workers are this process's own children, and have Node's threads.
  for (const [name, noFork, listWorkers] of [
    ["a fork", "", workersOf],
    ["a whole Node", "1", templatesOf],
  ]) {
    it(`has the filter on every thread of ${name}`, async () => {
      process.env.SEALRUN_NO_FORK = noFork;
      using _restore = { [Symbol.dispose]: () => delete process.env.SEALRUN_NO_FORK };
      const others = listWorkers();
      await using runtime = createRuntime({ requireConfinement: true, limits: { workers: 1 } });
      const modesOf = (pid) =>
        fs
          .readdirSync(`/proc/${pid}/task`)
          .map((id) => procNumber(pid, `task/${id}/status`, "Seccomp"));
      // The oldest has the cell. A spare may still be starting.
      const modes = () => [...new Set(modesOf(listWorkers().find((pid) => !others.includes(pid))))];
      const { output } = await runtime.runRaw("text(await tools.modes())", { tools: { modes } });
      assert.equal(output[0]?.text, "[2]");
    });
  }

  it("still knows its time zone", async () => {
    const options = { input: "text(new Date(0).getHours())", env: { TZ: "Asia/Tokyo" } };
    assert.equal((await cli(["exec", "-"], options)).stdout, "9\n");
  });
});
