import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { exec, say, startProvider } from "../support/interop/mock-provider.js";
import { assertStatus, hostUnder, Operator, shell } from "../support/interop/operator.js";
import { itOnce, RELEASES } from "../support/interop/releases.js";
import { jsonLines, start, until } from "../support/processes.js";
import { PROGRAM_VERSION, sha256 } from "../support/scratch.js";

const SLOW = "sleep 14; touch done";
const call = (cmd, options) =>
  `tools.exec_command(${JSON.stringify({ cmd, login: false, ...options })})`;

for (const release of RELEASES) {
  describe(`commands that a program does not see whole, on ${release.version}`, () => {
    async function run(source) {
      const operator = new Operator(release);
      operator.pin("job", source);
      const flags = ["--json", "--attestation", operator.path("evidence.jsonl")];
      const result = await operator.run("job", "--sandbox", "workspace-write", ...flags);
      // The sandbox of a command that was still running is killed, and cannot tidy up.
      assert.deepEqual(fs.readdirSync(operator.path("workspace")), []);
      return { ...result, json: JSON.parse(result.stdout), evidence: operator.evidence()[0] };
    }

    it("fails a program that ends while a command that it overlooked is running", async () => {
      const result = await run(`await ${call(SLOW)}`);
      assertStatus(result, 1);
      assert.match(result.stderr, /call 1: exec_command was still running/);
      assert.deepEqual(result.json.unfinishedCommands, [SLOW]);
      assert.equal(result.evidence.effects, "unknown");
    });

    it("names a command that was left running on purpose, and not one that was polled to its end", async () => {
      const result = await run(`
        await ${call(SLOW, { yield_time_ms: 250 })};
        let last = await ${call("sleep 1", { yield_time_ms: 250 })};
        while (last.exit_code === undefined) last = await tools.write_stdin({ session_id: last.session_id });`);
      assertStatus(result, 0);
      assert.deepEqual(result.json.unfinishedCommands, [SLOW]);
    });

    it("names the commands whose output Codex cut, and no other", async () => {
      const result = await run(`
        await ${call("seq 400000")};
        await ${call("seq 100000")};
        await ${call("seq 999", { max_output_tokens: 10 })};
        await ${call("echo; echo ... 5 bytes omitted ...")};`);
      assertStatus(result, 0);
      assert.match(result.stderr, /cut the output of the command of call 1: exec_command,/);
      assert.deepEqual(result.json.truncatedCommands, ["seq 400000", "seq 999"]);
      assert.ok(!("effects" in result.evidence));
    });

    it("does the same for a draft, and for a pin of a launch", async () => {
      const source = `${call(SLOW)}; await ${call("seq 400000")}`;
      using provider = await startProvider([exec("job", "job"), say("done")]);
      const operator = new Operator(release, provider);
      operator.pin("job", source);
      const draft = await operator.sealrun("exec", operator.path("job.mjs"));
      for (const result of [draft, await operator.startTurn(["job"]).done]) {
        assertStatus(result, 1);
        assert.match(result.stderr, /call 1: exec_command was still running[^]*cut the output/);
      }
      assert.equal(operator.evidence()[0].effects, "unknown");
      assert.deepEqual(fs.readdirSync(operator.path("workspace")), []);
    });

    itOnce(release, "removes no empty directory but the sandbox's, and none in use", async () => {
      const operator = new Operator(release);
      const workspace = operator.path("workspace");
      fs.mkdirSync(`${workspace}/.agents`);
      const wait = "touch started; until [ -e finish ]; do sleep 0.05; done";
      operator.pin("job", `await ${call(SLOW, { yield_time_ms: 250 })}; await ${call(wait)}`);
      const { done } = operator.start(operator.runArgv("job", "--sandbox", "workspace-write"));
      await until(() => operator.has("workspace/started"), 40_000);
      const mounts = ["--ro-bind", "/", "/", "--tmpfs", `${workspace}/.codex`];
      const other = start("bwrap", [...mounts, "sh", "-c", "echo ready; exec cat"], {
        input: null,
      });
      await until(() => other.printed.stdout);
      operator.write("workspace/finish", "");
      assertStatus(await done, 0);
      other.child.stdin.end();
      assert.deepEqual(fs.readdirSync(workspace), [".agents", ".codex", "finish", "started"]);
    });

    it("ends the cell, records it once and exits with 1 when the host's own files fill up", async () => {
      let turn;
      const fillDisk = () => {
        execFileSync("prlimit", [`--pid=${hostUnder(turn.child.pid)}`, "--fsize=2200"]);
        return exec("two", "job");
      };
      using provider = await startProvider([
        exec("one", "job"),
        fillDisk,
        exec("three", "job"),
        say("done"),
      ]);
      const operator = new Operator(release, provider);
      // The long command's name goes into the host's report, and not into the evidence.
      operator.pin("job", `await ${call(`seq 99 #${"x".repeat(1000)}`, { max_output_tokens: 1 })}`);
      turn = operator.startTurn(["job"], ["--repeatable", "job"]);
      const result = await turn.done;
      assertStatus(result, 1);
      assert.match(provider.outputOf("two"), /^Script completed/);
      assert.match(provider.outputOf("three"), /cannot write to its state directory/);
      assert.deepEqual(
        operator.evidence().map(({ attestation }) => attestation.category),
        ["completed", "completed"],
      );
    });

    it("keeps the evidence and the journals that the settings file asks for", async () => {
      const operator = new Operator(release);
      const config = operator.write("c.toml", '[host]\nevidence = "log"\njournalDir = "journals"');
      operator.pin("job", shell("true"));
      assertStatus(await operator.run("job", "--config", config), 0);
      const [started, ended] = jsonLines(operator.read("log"));
      assert.partialDeepStrictEqual(ended, {
        runId: started.runId,
        codexVersion: release.version,
        attestation: { category: "completed" },
      });
      assert.ok(operator.has(`journals/${started.runId}.jsonl`));
    });

    it("names the tool that a refused program lacks", async () => {
      const operator = new Operator(release);
      const files = [{ path: "job.mjs", byteCount: 1, sha256: sha256("1") }];
      const program = { version: PROGRAM_VERSION, name: "job", files, grants: { tools: ["pay"] } };
      const file = operator.write("job.json", JSON.stringify(program));
      const result = await operator.sealrun("run", file, "--root", operator.root);
      assertStatus(result, 3);
      assert.match(result.stderr, /needs the tool "pay"/);
    });

    it("runs no pin of a launch while evidence cannot be written", async () => {
      using provider = await startProvider([exec("one", "job"), exec("two", "job"), say("done")]);
      const operator = new Operator(release, provider);
      operator.pin("job", shell("echo ran >> runs"));
      fs.symlinkSync("/dev/full", operator.path("evidence.jsonl"));
      const result = await operator.startTurn(["job"], ["--repeatable", "job"]).done;
      assertStatus(result, 1);
      assert.equal(operator.has("workspace/runs"), false);
      assert.match(provider.outputOf("two"), /until its evidence can be written/);
      assert.match(
        result.stderr,
        /ENOSPC.*\n {2}\{"time".*"pinName":"job".*"category":"unavailable"/,
      );
    });
  });
}
