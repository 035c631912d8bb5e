import assert from "node:assert/strict";
import { UserSession } from "../../dist/session/session.js";
import { STDIO_TRANSPORTS, TRANSPORTS, useRemote } from "../support/hosts.js";
import { textsOf } from "../support/processes.js";
import { describeReferenceCases } from "../support/reference-cases.js";
import { sha256, useScratch } from "../support/scratch.js";

for (const transport of TRANSPORTS) {
  describe(`a client and a host over ${transport.name}`, () => {
    const scratch = useScratch();
    const host = useRemote(transport, scratch);
    const open = (mode, tools = {}) => new UserSession(host.remote.openSession(mode), tools);

    if (STDIO_TRANSPORTS.includes(transport)) {
      describeReferenceCases(scratch, async (reference, options) => {
        await using session = open("reference");
        return await session.run(reference, options);
      });
    }

    it("runs a program with its granted tools, and attests one that stops parsing", async () => {
      const main =
        'import n from "./n.mjs"; text([await tools.twice(n), Object.keys(tools)].join());';
      const fields = { description: "long".repeat(20_000), grants: { tools: ["twice"] } };
      await using session = open("reference", { barred() {}, twice: (n) => 2 * n });
      const good = scratch.programOf({ "m.mjs": main, "n.mjs": "export default 2" }, fields);
      assert.deepEqual(textsOf(await session.run(good)), ["4,twice"]);
      const { attestation } = await session.run(scratch.programOf({ "m.mjs": "(", "n.mjs": "1" }));
      assert.deepEqual([attestation.category, attestation.parserInputBytes], ["syntax_error", 1]);
      assert.equal((await session.run({ ...good, input: {} })).category, "input_refused");
    });

    it("answers 1,000 tool calls at once", async () => {
      await using session = open("raw", { twice: (n) => 2 * n });
      const result = await session.run(`
        const calls = Array.from({ length: 1000 }, (_, n) => tools.twice(n));
        text((await Promise.all(calls)).reduce((sum, n) => sum + n));`);
      assert.deepEqual(textsOf(result), ["999000"]);
    });

    it("streams output, and attests a cancellation", async () => {
      const source = "text(1); for (;;) await new Promise((wake) => setTimeout(wake, 1000));";
      const controller = new AbortController();
      await using session = open("reference");
      const result = await session.run(scratch.program("endless.mjs", source), {
        signal: controller.signal,
        onOutput: () => controller.abort(),
      });
      assert.deepEqual([result.category, textsOf(result)], ["cancelled", ["1"]]);
      assert.equal(result.attestation.parserInputSha256, sha256(source));
    });

    it("ends a running cell as cancelled when its session closes", async () => {
      const called = Promise.withResolvers();
      const hang = (_input, { signal }) => new Promise(() => called.resolve(signal));
      const session = open("raw", { hang });
      const running = session.run("await tools.hang()");
      const signal = await called.promise;
      await session.close();
      assert.deepEqual([(await running).category, signal.aborted], ["cancelled", true]);
      await assert.rejects(session.run("1"), { code: "closed" });
    });

    it("refuses a second observer, and keeps the first", async () => {
      await using session = open("raw", { hang: () => new Promise(() => {}) });
      const { cellId } = await session.execute("await tools.hang()", { yieldMs: 0 });
      const waits = [1, 2].map(() => session.wait(cellId, { yieldMs: Infinity }));
      await assert.rejects(Promise.race(waits), { code: "already_observed" });
      await session.terminate(cellId);
      assert.equal((await Promise.any(waits)).category, "cancelled");
    });

    it("survives tool results that the wire cannot carry", async () => {
      const deep = () => JSON.parse("[".repeat(300) + "]".repeat(300));
      await using session = open("raw", { lone: () => "a\ud800", deep });
      const result = await session.run(
        `text(await tools.lone()); await tools.deep().catch(() => text("rejected"));`,
      );
      assert.deepEqual(textsOf(result), ["a\ufffd", "rejected"]);
    });
  });
}
