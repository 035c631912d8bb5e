// Journals under Codex: recording a run, and resuming it after each way in which it can be cut off.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { addon } from "../../dist/addon/addon.js";
import { JournalReader } from "../../dist/journal/reader.js";
import { childrenOf, descendantsOf, signalNamed } from "../support/interop/codex.js";
import { assertStatus, hostUnder, Operator, shell } from "../support/interop/operator.js";
import { itOnce, RELEASES } from "../support/interop/releases.js";
import { Sshd } from "../support/interop/sshd.js";
import { CLI, jsonLines, until } from "../support/processes.js";
import { makeKeys, openReceipt, saltedDigest } from "../support/receipts.js";

const WRITABLE = ["--sandbox", "workspace-write"];
/** It hangs the first time only. */
const HANGS = "echo b >> log; [ -e started ] || { touch started; sleep 40; }";
/** Any answer to its second call would let it run to its end. */
const JOB = `${shell("echo a >> log; echo first")}
  try { ${shell(HANGS, { yield_time_ms: 30000 })} } catch (error) { text(String(error)); }
  ${shell("echo c >> log; echo last")}`;

const POLLING = `const start = (cmd) => tools.exec_command({ cmd, login: false, yield_time_ms: 250 });
  const poll = ({ session_id }) =>
    tools.write_stdin({ session_id, yield_time_ms: 30000 }).then(({ output }) => output, String);
  const [one, two] = [await start("echo 1 >> log; sleep 40"), await start("echo 2 >> log; sleep 40")];
  text(await poll(one));
  text(await poll(two));
  text(await poll(one));
  let last = await start("sleep 1; echo live");
  let { output } = last;
  while (last.exit_code === undefined) {
    last = await tools.write_stdin({ session_id: last.session_id });
    output += last.output;
  }
  text(output);`;

function isGone(pid) {
  try {
    return /\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return true;
  }
}

async function killSealrun({ child, done }) {
  const others = descendantsOf(child.pid);
  child.kill("SIGKILL");
  await done;
  await until(() => others.every(isGone), 30_000);
}

for (const release of RELEASES) {
  describe(`journals under Codex, on ${release.version}`, () => {
    let operator, journal;
    beforeEach(() => {
      operator = new Operator(release);
      journal = operator.path("journal");
    });

    const lines = (type) =>
      jsonLines(operator.read("journal")).filter((each) => each.type === type);
    const resume = (...flags) =>
      operator.sealrun("resume", journal, "--root", operator.root, ...WRITABLE, ...flags);

    async function startJob(source, isUnderWay, ...flags) {
      operator.pin("job", source);
      const run = operator.start(
        operator.runArgv("job", ...WRITABLE, "--journal", journal, ...flags),
      );
      await until(
        () => isUnderWay() || assert.equal(run.child.exitCode, null, run.printed.stderr),
        60_000,
      );
      return run;
    }
    const startHanging = () => startJob(JOB, () => operator.has("workspace/started"));

    async function assertInDoubt(ids, ...flags) {
      // This Codex does not exist, so none can have started.
      const result = await resume("--codex", operator.path("missing"), ...flags);
      assertStatus(result, 4);
      const named = [...result.stderr.matchAll(/call (\d+): exec_command/g)];
      assert.deepEqual(
        named.map(([, id]) => Number(id)),
        ids,
        result.stderr,
      );
    }

    itOnce(
      release,
      "finishes a job after SIGKILL of sealrun, once, though two resume it",
      async () => {
        await killSealrun(await startHanging());
        assert.deepEqual(lines("start")[0].codex, {
          workspace: operator.path("workspace"),
          sandbox: "workspace-write",
        });
        await assertInDoubt([2]);

        const both = await Promise.all([1, 2].map(() => resume("--again", "2", "--json")));
        const [winner, loser] = both.toSorted((a, b) => a.status - b.status);
        assertStatus(winner, 0);
        assertStatus(loser, 3);
        assert.match(
          loser.stderr,
          /in use by another run|changed by another run|ended as completed/,
        );
        const { output, attestation, ...rest } = JSON.parse(winner.stdout);
        assert.deepEqual(
          output.map(({ text }) => text),
          ["first\n", "", "last\n"],
        );
        assert.equal(attestation.category, "completed");
        assert.deepEqual(rest, {});

        const withoutCodex = (...args) =>
          operator.start([operator.node, CLI, ...args], { env: { PATH: "/nonexistent" } }).done;
        const shown = await withoutCodex("show", journal);
        assert.match(
          shown.stdout,
          /under Codex in [^]*call 2 was made again[^]*ended as completed/,
        );
        const replayed = await withoutCodex("replay", journal, "--root", operator.root, "--json");
        assertStatus(replayed, 0);
        assert.deepEqual(JSON.parse(replayed.stdout).output, output);
        assert.equal(operator.read("workspace/log"), "a\nb\nb\nc\n");
      },
    );

    for (const [cause, cutOff] of Object.entries({
      "Ctrl-C": (pid) => process.kill(-pid, "SIGINT"),
      "the death of Codex": (pid) => {
        const host = hostUnder(pid);
        process.kill(
          childrenOf(pid).find((each) => descendantsOf(each).includes(host)),
          "SIGKILL",
        );
      },
    })) {
      it(`leaves the call in doubt after ${cause}`, async () => {
        const { child, done } = await startHanging();
        const host = hostUnder(child.pid);
        cutOff(child.pid);
        assert.notEqual((await done).status, 0);
        await until(() => isGone(host), 30_000);
        await assertInDoubt([2]);
      });
    }

    it("puts a command with no recorded exit in doubt, and answers its polls for the operator", async () => {
      const isPolling = () =>
        operator.has("journal") && operator.read("journal").includes('"tool":"write_stdin"');
      await killSealrun(await startJob(POLLING, isPolling));
      await assertInDoubt([1, 2]);
      for (const [flags, reason] of [
        [["--again", "1"], /call 1 cannot be made again/],
        [["--result", '1={"session_id":7,"output":""}'], /a command that has ended/],
      ]) {
        const refused = await resume(...flags, "--fail", "2");
        assertStatus(refused, 2);
        assert.match(refused.stderr, reason);
      }

      const result = await resume(
        "--result",
        '1={"exit_code":0,"output":"supplied"}',
        "--fail",
        "2",
        "--json",
      );
      assertStatus(result, 0);
      const { output, attestation: _, ...rest } = JSON.parse(result.stdout);
      const [supplied, failed, stale, live] = output.map(({ text }) => text);
      assert.deepEqual([supplied, live, rest], ["supplied", "live\n", {}]);
      assert.match(failed, /the operator failed it/);
      assert.match(stale, /ended before the run was resumed/);
      assert.deepEqual(
        lines("result").flatMap(({ id, byOperator }) => (byOperator ? [id] : [])),
        [3, 4],
      );
      assert.equal(operator.read("workspace/log"), "1\n2\n");
    });

    itOnce(release, "resumes on the same target after its connection was lost", async () => {
      await using sshd = await new Sshd("/var/tmp").start();
      operator.options.env.PATH = sshd.searchPath;
      const target = ["--target", sshd.url];
      const { child, done } = await startJob(
        JOB,
        () => fs.existsSync(sshd.file("started")),
        ...target,
        "--input",
        operator.write("input", "[1, 2]"),
      );
      signalNamed(childrenOf(child.pid), /^ssh$/m, "SIGKILL");
      assertStatus(await done, 4);
      await assertInDoubt([2], ...target);
      const here = await resume("--again", "2");
      assertStatus(here, 3);
      assert.ok(here.stderr.includes(`with the target ${sshd.url}`), here.stderr);

      const keys = makeKeys(operator, "signer");
      const signed = ["--signing-key", keys.key, "--receipt", operator.path("receipt")];
      assertStatus(
        await resume("--result", '2={"exit_code":0,"output":""}', ...target, ...signed),
        0,
      );
      assert.equal(fs.readFileSync(sshd.file("log"), "utf8"), "a\nb\nc\n");
      const salts = JSON.parse(operator.read("receipt.salts"));
      assert.partialDeepStrictEqual(
        openReceipt(JSON.parse(operator.read("receipt")), keys).predicate,
        {
          runId: lines("resumed")[0].runId,
          journalSha256: lines("end").at(-1).hash,
          isResumed: true,
          inputSha256: saltedDigest(salts.input, "[1,2]"),
          codex: { targetSha256: saltedDigest(salts.target, JSON.stringify(sshd.url)) },
        },
      );
    });

    itOnce(release, "refuses a journal that it must not write, before Codex starts", async () => {
      operator.codex = operator.path("missing");
      operator.pin("job", JOB);
      operator.write("journal", "kept");
      for (const [path, reason] of [
        [journal, /already exists/],
        ["inside", /journal.*must lie outside/],
        ["../missing/journal", /cannot write the journal/],
      ]) {
        const result = await operator.run("job", ...WRITABLE, "--journal", path);
        assertStatus(result, 2);
        assert.match(result.stderr, reason);
      }
      assert.equal(operator.read("journal"), "kept");
    });

    itOnce(
      release,
      "resumes a draft, but only the journal that it judged, and in its workspace",
      async () => {
        const draft = operator.write("draft.mjs", JOB);
        const run = operator.start(operator.argv("exec", draft, ...WRITABLE, "--journal", journal));
        await until(() => operator.has("workspace/started"), 60_000);
        run.child.kill("SIGTERM");
        await run.done;
        const again = ["--again", "2"];
        const refuses = async (pending, status, reason) => {
          const result = await pending;
          assertStatus(result, status);
          assert.match(result.stderr, reason);
        };
        const elsewhere = operator.start(operator.argv("resume", journal, ...again), {
          cwd: operator.path("home"),
        });
        await refuses(elsewhere.done, 3, /codex resume" in .*workspace, with no target/);
        const readOnly = operator.sealrun("resume", journal, ...again);
        await refuses(readOnly, 3, /and --sandbox workspace-write/);
        fs.copyFileSync(journal, operator.path("workspace/copy"));
        await refuses(
          operator.sealrun("resume", "copy", ...WRITABLE, ...again),
          2,
          /must lie outside/,
        );
        await refuses(resume(...again, "--attestation", journal), 2, /attest|inputs/);
        {
          using reader = new JournalReader(journal);
          assert.ok(addon().setLock(reader.descriptor, true));
          await refuses(resume(...again), 3, /in use by another run/);
        }

        const whole = operator.read("journal");
        const launches = () => fs.readdirSync(`${operator.stateDir}/launches`);
        const earlier = launches();
        const overtaken = resume(...again);
        await until(() => launches().some((name) => !earlier.includes(name)), 60_000);
        operator.write("journal", whole.replace(/.*\n$/, ""), 0o600);
        await refuses(overtaken, 3, /changed by another run/);
        assert.equal(operator.read("workspace/log"), "a\nb\n");

        const result = await resume(...again);
        assertStatus(result, 0);
        assert.equal(result.stdout, "first\n\n\nlast\n\n");
      },
    );
  });
}
