import assert from "node:assert/strict";
import * as fs from "node:fs";
import { connect } from "sealrun/client";
import { hostOn, TRANSPORTS } from "../support/hosts.js";
import { cli, node, textsOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

describe("the client, with a real host", () => {
  const scratch = useScratch();

  for (const transport of TRANSPORTS) {
    it(`reports an unknown outcome when a host on ${transport.name} is killed mid-cell`, async () => {
      const { target, token, stop } = await hostOn(transport, scratch);
      try {
        let kill = () => stop("SIGKILL");
        let reachable = target;
        if (typeof target !== "string") {
          const script = ["-c", 'echo $$ > "$0"; exec "$@"', scratch.path("pid")];
          reachable = {
            ...target,
            command: "sh",
            args: [...script, target.command, ...target.args],
          };
          kill = () => process.kill(Number(scratch.read("pid")), "SIGKILL");
        }
        const signals = [];
        const fatal = (_input, { signal }) => new Promise(() => signals.push(signal) && kill());
        await using host = await connect(reachable, { token, tools: { fatal } });
        const reference = scratch.program("fatal.mjs", "await tools.fatal()");
        await assert.rejects(host.run(reference), { code: "outcome_unknown" });
        assert.deepEqual(
          signals.map(({ aborted }) => aborted),
          [true],
        );
      } finally {
        await stop();
      }
    });
  }

  for (const transport of TRANSPORTS.filter(({ listen }) => !listen.includes("stdio"))) {
    describe(`with a host on ${transport.name}`, () => {
      let listener;
      let reference;
      before(async () => {
        listener = await hostOn(transport, scratch);
        reference = scratch.program("month.mjs", 'text(load("month"))');
      });
      after(() => listener.stop());

      it("is served no reference with a wrong token, or none", async () => {
        for (const token of ["wrong", undefined]) {
          await using host = await connect(listener.target, { token });
          assert.equal((await host.run(reference)).category, "unavailable");
        }
      });

      it("sends a session's first store", async () => {
        await using host = await connect(listener.target, { token: listener.token });
        assert.deepEqual(textsOf(await host.run(reference, { store: { month: 11 } })), ["11"]);
      });

      it("serves run --host", async () => {
        const flags = ["--host", listener.target, "--token-file", listener.tokenFile];
        const input = JSON.stringify(reference);
        const run = await cli(["run", "-", ...flags, "--store", "month=11"], { input });
        assert.deepEqual([run.status, run.stdout], [0, "11\n"]);
        assert.equal(JSON.parse(run.stderr).parserInputSha256, reference.sha256);
      });
    });
  }

  it("speaks gRPC to a child although TMPDIR is too long for a Unix socket", async () => {
    const { target } = await hostOn(TRANSPORTS[1], scratch);
    const TMPDIR = scratch.path("t".repeat(110));
    fs.mkdirSync(TMPDIR);
    const source = `import { connect } from "sealrun/client";
      const host = await connect(${JSON.stringify(target)});
      console.log((await host.run(${JSON.stringify(scratch.program("far.mjs", "1"))})).category);
      await host.close();`;
    const { stdout, stderr } = await node(["--input-type=module", "-e", source], {
      env: { ...process.env, TMPDIR },
    });
    assert.equal(stdout, "completed\n", stderr);
  });
});
