import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "sealrun";
import { isAlive, procNumber, textsOf, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { OWN_PID, pidTools } from "../support/workers.js";
import { FLOODS, HOGS, STALLS, TRICKS } from "./hostile-cells.js";

const tools = {
  echo: (input) => input,
  never: () => new Promise(() => {}),
  sized: (length) => "x".repeat(length),
};

const READ_STORE = "text(load('kept'))";
const HEARTBEAT = "for (;;) await tools.beat()";
const TIMED_OUT = { category: "timed_out", error: /^the cell exceeded its time limit of 500 ms$/ };

async function assertTerminates(session, cellId) {
  const began = performance.now();
  const { category } = await session.terminate(cellId);
  const tookMs = performance.now() - began;
  assert.equal(category, "cancelled");
  assert.ok(tookMs < 250, `it took ${tookMs} ms`);
}

for (const mode of ["raw", "reference"]) {
  describe(`a hostile ${mode} cell is contained`, () => {
    const scratch = useScratch();
    let runtime;
    let programCount = 0;

    const open = (options) =>
      mode === "raw" ? runtime.openRawSession(options) : runtime.openSession(options);
    const program = (source) =>
      mode === "raw" ? source : scratch.program(`${programCount++}.js`, source);
    const openVictim = (limits) => open({ limits, store: { kept: "intact" } });

    /** One long cell of another session, which must neither end nor fall silent. */
    async function startBystander() {
      const session = open();
      const firstBeat = Promise.withResolvers();
      let answeredAt;
      let slowestMs = 0;
      const noteDelay = () => (slowestMs = Math.max(slowestMs, performance.now() - answeredAt));
      async function beat() {
        if (answeredAt) noteDelay();
        answeredAt = performance.now();
        firstBeat.resolve();
        await sleep(10);
      }
      const controller = new AbortController();
      const result = session.run(program(HEARTBEAT), {
        tools: { beat },
        signal: controller.signal,
      });
      let ending = await Promise.race([firstBeat.promise, result]);
      assert.equal(ending, undefined);
      return {
        async stop() {
          noteDelay();
          controller.abort();
          ending = await result;
          await session.close();
        },
        check() {
          assert.equal(ending.category, "cancelled");
          assert.ok(slowestMs < 1000, `the bystander was silent for ${slowestMs} ms`);
        },
      };
    }

    function assertEnding(result, { category, error }) {
      assert.equal(result.category, category, result.error);
      if (mode === "raw") assert.match(result.error, error);
      else assert.equal(result.attestation.category, category);
    }

    async function assertRecovers(session) {
      const result = await session.run(program(READ_STORE));
      assert.deepEqual(textsOf(result), ["intact"], result.error);
    }

    before(
      () => (runtime = createRuntime({ root: scratch.root, tools, limits: { memoryMb: 32 } })),
    );
    after(() => runtime.close());

    function itSparesOthers(title, test) {
      it(title, async () => {
        const bystander = await startBystander();
        try {
          await test();
        } finally {
          await bystander.stop();
        }
        bystander.check();
      });
    }

    for (const [name, source, ending, limits] of [...HOGS, ...FLOODS, ...TRICKS]) {
      itSparesOthers(`${name}: ${ending.category}`, async () => {
        await using session = openVictim(limits);
        assertEnding(await session.run(program(source)), ending);
        await assertRecovers(session);
      });
    }

    /** Starts a cell that waits for ever, and finds its worker. */
    async function startAndFindWorker(session) {
      const finder = pidTools();
      const source = `${OWN_PID}; yield_control(); await tools.never()`;
      const { cellId } = await session.execute(program(source), {
        tools: { ...tools, ...finder.tools },
      });
      return { cellId, pid: finder.seen[0] };
    }

    for (const [signal, error] of [
      ["SIGKILL", /ended with SIGKILL/],
      ["SIGSTOP", /ended with SIGSTOP/],
    ]) {
      itSparesOthers(`its worker gets ${signal}: host_failure`, async () => {
        await using session = openVictim();
        const { cellId, pid } = await startAndFindWorker(session);
        process.kill(pid, signal);
        assertEnding(await session.wait(cellId), { category: "host_failure", error });
        await assertRecovers(session);
        await until(() => !isAlive(pid));
      });
    }

    // A template ends a worker that is stopped, so it is stopped first.
    itSparesOthers("its worker and template are stopped: terminated within 250 ms", async () => {
      await using session = openVictim();
      const { cellId, pid } = await startAndFindWorker(session);
      const template = procNumber(pid, "status", "PPid");
      for (const each of [template, pid]) process.kill(each, "SIGSTOP");
      try {
        await assertTerminates(session, cellId);
      } finally {
        process.kill(template, "SIGCONT");
      }
      await assertRecovers(session);
      await until(() => !isAlive(pid));
    });

    for (const [name, source] of STALLS) {
      itSparesOthers(`${name}: timed_out`, async () => {
        await using session = openVictim({ timeoutMs: 500 });
        assertEnding(await session.run(program(source)), TIMED_OUT);
        await assertRecovers(session);
      });
      itSparesOthers(`${name}: terminated within 250 ms`, async () => {
        await using session = openVictim();
        const { cellId } = await session.execute(program(`yield_control(); ${source}`));
        await sleep(100);
        await assertTerminates(session, cellId);
        await assertRecovers(session);
      });
    }
  });
}
