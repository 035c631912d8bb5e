import assert from "node:assert/strict";
import { connect } from "sealrun/client";
import * as sinon from "sinon";
import { RELEASES } from "../support/interop/releases.js";
import { textsOf, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { listen } from "../support/wire.js";

const CANARY = "canary7f3a";
const SOURCE = "text(await tools.echo({ n: 1 }))";

for (const { version, protocol, host, hostArgs } of RELEASES) {
  describe(`the client, on the host of Codex ${version}`, () => {
    const scratch = useScratch();

    async function assertRunsRaw(target) {
      await using client = await connect(target, { tools: { echo: (input) => input } });
      const result = await client.runRaw(SOURCE);
      assert.deepEqual([result.category, textsOf(result)], ["completed", ['{"n":1}']]);
      assert.match((await client.runRaw("throw new Error('no')")).error, /^Error: no/);
    }

    async function assertFailsClosed(target) {
      const echo = sinon.spy();
      await using client = await connect(target, { tools: { echo } });
      const { attestation, output } = await client.run(scratch.program(`${CANARY}.mjs`, SOURCE));
      assert.deepEqual(
        [attestation.category, attestation.parserInputBytes, output],
        ["unavailable", 0, []],
      );
      await assert.rejects(client.runCode(`${SOURCE} // ${CANARY}`), { code: "unavailable" });
      sinon.assert.notCalled(echo);
      assert.deepEqual(textsOf(await client.runRaw("text('raw still runs')")), ["raw still runs"]);
    }

    it("runs raw cells over stdio", () =>
      assertRunsRaw({ command: host, args: hostArgs, protocol }));

    it("reports a reference and runCode as unavailable, and sends no path or text", async () => {
      const recorder = 'log=$1; shift; exec "$@" < <(exec tee --append "$log")';
      const args = ["-c", recorder, "recorder", scratch.path("sent"), host, ...hostArgs];
      await assertFailsClosed({ command: "bash", args, protocol });
      await until(() => scratch.read("sent").includes("raw still runs"));
      assert.doesNotMatch(scratch.read("sent"), new RegExp(CANARY));
    });

    for (const scheme of protocol === "framed" ? ["ws", "grpc"] : ["grpc"]) {
      it(`runs raw cells and no reference over ${scheme}://`, async () => {
        await using listener = await listen(scheme, [], host);
        await assertRunsRaw(listener.url);
        await assertFailsClosed(listener.url);
      });
    }
  });
}
