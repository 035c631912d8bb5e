import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { appServerTurn } from "../support/interop/codex.js";
import { exec, say, startProvider, wait } from "../support/interop/mock-provider.js";
import { assertStatus, hostUnder, Operator, shell } from "../support/interop/operator.js";
import { RELEASES } from "../support/interop/releases.js";
import { openTerminal } from "../support/interop/terminal.js";
import { isAlive, until } from "../support/processes.js";

const JOB = `/* reviewed-source-marker */ ${shell("echo ran | tee -a runs")}`;
const LINGER = `${JOB} yield_control(); await new Promise((done) => setTimeout(done, 40000));`;
const categoriesOf = (operator) =>
  operator.evidence().map(({ attestation }) => attestation?.category ?? null);

for (const release of RELEASES) {
  describe(`sealrun codex launch, on ${release.version}`, () => {
    it("runs a model's own code on our host when nothing is pinned", async () => {
      let host;
      using provider = await startProvider([
        exec("raw", shell("echo $((6 * 7))")),
        () => ((host = hostUnder(turn.child.pid)), say("all done")),
      ]);
      const turn = new Operator(release, provider).startTurn([]);
      const result = await turn.done;
      assertStatus(result, 0);
      assert.match(result.stdout, /all done/);
      assert.match(provider.outputOf("raw"), /^Script completed[^]*42/);
      assert.ok(host, "another host answered");
    });

    it("runs a pin by its name, once unless it is repeatable, and nothing else", async () => {
      const others = [
        shell("touch evil"),
        `deploy-v2; ${shell("touch evil")}`,
        "((",
        "constructor",
      ];
      using provider = await startProvider([
        ...others.map((text, i) => exec(`other-${i}`, text)),
        exec("first", "deploy-v2"),
        exec("second", "deploy-v2"),
        exec("poll-1", "poll.it"),
        exec("poll-2", '// @exec: {"max_output_tokens":0}\npoll.it'),
        say("done"),
      ]);
      const operator = new Operator(release, provider, { developer_instructions: "Mind the gap." });
      const deploy = operator.pin("deploy-v2", JOB);
      const poll = operator.pin("poll.it", shell("echo polled | tee -a polls"));
      await operator.turn(["deploy-v2", "poll.it"], ["--repeatable", "poll.it"]);

      const told = JSON.stringify(provider.requests[0]);
      for (const text of ["deploy-v2", "poll.it", "Mind the gap."]) {
        assert.ok(told.includes(text), text);
      }
      assert.doesNotMatch(JSON.stringify(provider.requests), /reviewed-source-marker|tee -a/);

      const refusals = others.map((_, i) => provider.outputOf(`other-${i}`));
      for (const refusal of refusals) assert.match(refusal, /refused: the text must be exactly/);
      assert.ok(!operator.has("workspace/evil"));

      assert.match(provider.outputOf("first"), /^Script completed[^]*ran/);
      assert.match(provider.outputOf("second"), /already run/);
      assert.equal(operator.read("workspace/runs"), "ran\n");
      assert.equal(operator.read("workspace/polls"), "polled\npolled\n");

      // The model erased the last output, but cannot erase its evidence.
      assert.doesNotMatch(provider.outputOf("poll-2"), /polled/);
      assert.deepEqual(
        operator
          .evidence()
          .map((line) => [line.pinName, line.codexVersion, line.attestation.parserInputSha256]),
        [
          ["deploy-v2", release.version, deploy],
          ["poll.it", release.version, poll],
          ["poll.it", release.version, poll],
        ],
      );
    });

    it("reads a reference once, at launch, and keeps it from nested commands", async () => {
      using provider = await startProvider([
        () => {
          operator.pin("other", shell("touch evil"));
          operator.write("secret-job.ref", operator.read("other.ref"));
          return exec("env", "secret-job");
        },
        () => (operator.write("tampered.mjs", shell("touch evil")), exec("bad", "tampered")),
        say("done"),
      ]);
      const operator = new Operator(release, provider);
      const digest = operator.pin("secret-job", shell("env > environment"));
      operator.pin("tampered", shell("touch good"));
      await operator.turn(["secret-job", "tampered"]);
      assert.deepEqual(categoriesOf(operator), ["completed", "digest_mismatch"]);
      assert.ok(!operator.has("workspace/evil"));
      const environment = operator.read("workspace/environment");
      assert.match(environment, /^PATH=/m);
      assert.doesNotMatch(environment, new RegExp(`${digest}|secret-job|^SEALRUN`, "m"));
    });

    it("does not run a pin again on a restarted host", async () => {
      let firstHost, secondHost;
      using provider = await startProvider([
        exec("first", "job"),
        async () => {
          firstHost = hostUnder(turn.child.pid);
          process.kill(firstHost, "SIGKILL");
          await until(() => !isAlive(firstHost));
          return wait("lost", { cell_id: "1", yield_time_ms: 1000 });
        },
        // 0.177.4 answers the first exec after a crash itself, with a warning.
        exec("warned", "other"),
        exec("other", "other"),
        () => ((secondHost = hostUnder(turn.child.pid)), exec("second", "job")),
        say("done"),
      ]);
      const operator = new Operator(release, provider);
      operator.pin("job", LINGER);
      operator.pin("other", 'text("restarted")');
      const turn = operator.startTurn(["job", "other"], ["--repeatable", "other"]);
      assertStatus(await turn.done, 0);
      assert.match(provider.outputOf("other"), /restarted/);
      assert.match(provider.outputOf("second"), /already run/);
      assert.ok(secondHost && secondHost !== firstHost);
      assert.equal(operator.read("workspace/runs"), "ran\n");
      const lines = operator.evidence().filter(({ pinName }) => pinName === "job");
      assert.deepEqual(
        lines.map((line) => line.attestation),
        [null],
      );
    });

    it("records a run that Codex's exit cuts off, and runs it anew at the next launch", async () => {
      const steps = [exec("job", "job"), say("done")];
      using provider = await startProvider([...steps, ...steps]);
      const operator = new Operator(release, provider);
      operator.pin("job", LINGER);
      await operator.turn(["job"]);
      await operator.turn(["job"]);
      assert.equal(operator.read("workspace/runs"), "ran\nran\n");
      // Codex may or may not close its session before it kills the host.
      assert.deepEqual(
        categoriesOf(operator).map((category) => category ?? "cancelled"),
        ["cancelled", "cancelled"],
      );
    });

    it("cannot stop a live model from calling Codex's direct tools", async () => {
      const direct = { ...wait("direct", { cmd: "touch direct" }), name: "exec_command" };
      using provider = await startProvider([direct, say("done")]);
      const operator = new Operator(release, provider);
      operator.pin("job", JOB);
      await operator.turn(["job"]);
      assert.ok(operator.has("workspace/direct"));
      assert.deepEqual(operator.evidence(), []);
    });

    it("serves app-server, with the host on though the configuration turns it off", async () => {
      using provider = await startProvider([exec("job", "job"), say("done")]);
      const features = { code_mode_only: false, code_mode_host: false };
      const operator = new Operator(release, provider, { features });
      operator.pin("job", JOB);
      await appServerTurn(operator.launchArgv(["job"], []), [], operator.options);
      assert.deepEqual(categoriesOf(operator), ["completed"]);
    });

    async function assertTuiRunsPin(prepare) {
      // The TUI may also ask for a title, at any point.
      const model = ({ text, input }) => {
        if (text?.format?.type === "json_schema") return say('{"title":"A job"}');
        return input.some((item) => item.call_id === "job")
          ? say("The job is over.")
          : exec("job", "job");
      };
      using provider = await startProvider(Array(5).fill(model));
      // For a model that it knows, the TUI may first offer a newer one.
      const operator = new Operator(release, provider, { model: "scripted" });
      operator.pin("job", JOB);
      await using _prepared = await prepare?.(operator);
      using terminal = openTerminal(operator, operator.launchArgv(["job"], ["go"]));
      await terminal.shows(/The job is over\./);
      assert.deepEqual(categoriesOf(operator), ["completed"]);
      terminal.type("/quit");
      await terminal.shows(/› \/quit/);
      terminal.press("Enter");
      await terminal.shows(/exit status 0\./);
      assert.deepEqual(fs.globSync(join(operator.stateDir, "**/app-server-daemon")), []);
    }

    it("runs a pin from the TUI, and starts no daemon", () => assertTuiRunsPin());

    if (release.protocol === "grpc") {
      it("keeps the TUI from a stock server on the daemon's socket", () =>
        assertTuiRunsPin(async (operator) => {
          const { child, done } = operator.start([
            release.codex,
            "app-server",
            "--listen",
            "unix://",
          ]);
          await until(() => operator.has("home/app-server-control/app-server-control.sock"));
          return { [Symbol.asyncDispose]: () => (child.kill("SIGKILL"), done) };
        }));
    }
  });
}
