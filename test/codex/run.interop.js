import assert from "node:assert/strict";
import { assertStatus, hostUnder, Operator, shell } from "../support/interop/operator.js";
import { RELEASES } from "../support/interop/releases.js";
import { openTerminal } from "../support/interop/terminal.js";
import { jsonLines, until } from "../support/processes.js";

const WRITABLE = ["--sandbox", "workspace-write"];
const ON_REQUEST = ["--approval-policy", "on-request"];
const ESCALATED = { sandbox_permissions: "require_escalated", justification: "To leave a mark" };
const PATCH = `await tools.apply_patch("*** Begin Patch\\n*** Add File: patched\\n+hello\\n*** End Patch");`;
const LINGER = `${shell("echo ran >> runs")} await new Promise((done) => setTimeout(done, 40000));`;

for (const release of RELEASES) {
  describe(`sealrun codex run, on ${release.version}`, () => {
    let operator;
    beforeEach(() => (operator = new Operator(release)));

    async function startLingering() {
      operator.pin("job", LINGER);
      const flags = [...WRITABLE, "--attestation", operator.path("evidence.jsonl")];
      const run = operator.start(operator.runArgv("job", ...flags));
      await until(() => operator.has("workspace/runs") && operator.read("workspace/runs"), 40_000);
      return run;
    }

    it("runs a shell command and applies a patch, and attests the file", async () => {
      const source = `${shell("echo $((6 * 7))")} ${PATCH} text(load("who"));`;
      const digest = operator.pin("job", source);
      const flags = [
        "--json",
        "--store",
        'who="me"',
        "--attestation",
        operator.path("evidence.jsonl"),
      ];
      const result = await operator.run("job", ...WRITABLE, ...flags);
      assertStatus(result, 0);
      const { output, attestation } = JSON.parse(result.stdout);
      assert.match(output[0].text, /^42$/m);
      assert.equal(output[1].text, "me");
      assert.equal(operator.read("workspace/patched"), "hello\n");
      assert.partialDeepStrictEqual(attestation, {
        category: "completed",
        parserInputBytes: source.length,
        parserInputSha256: digest,
      });
      assert.partialDeepStrictEqual(operator.evidence(), [
        { requestedSha256: digest, codexVersion: release.version, attestation },
      ]);
    });

    it("leaves Codex's sandbox to block a write outside the workspace", async () => {
      operator.pin("job", shell("touch inside ../outside; echo tried"));
      const result = await operator.run("job", ...WRITABLE);
      assert.match(result.stdout, /Read-only file system/);
      assert.ok(operator.has("workspace/inside"));
      assert.ok(!operator.has("outside"));
    });

    it("is read-only by default, whatever the operator's configuration says", async () => {
      operator.pin("job", shell("touch inside; echo tried"));
      assert.match((await operator.run("job")).stdout, /Read-only file system/);
      assert.ok(!operator.has("workspace/inside"));
    });

    it("declines approvals when there is no terminal, even with a yes on stdin", async () => {
      const attempts = [shell("touch ../outside", ESCALATED), PATCH];
      operator.pin(
        "job",
        attempts.map((code) => `try { ${code} } catch (e) { text(String(e)); }`).join("\n"),
      );
      const result = await operator.start(operator.runArgv("job", ...ON_REQUEST), {
        input: "y\ny\n",
      }).done;
      assertStatus(result, 0);
      assert.equal(result.stdout.match(/rejected by user/gi)?.length, 2, result.stdout);
      assert.ok(!operator.has("outside"));
      assert.ok(!operator.has("workspace/patched"));
    });

    it("puts each approval to the terminal, and does as it is told", async () => {
      const attempts = ["first", "second"].map((name) => shell(`touch ../${name}`, ESCALATED));
      operator.pin("job", attempts.map((code) => `try { ${code} } catch {}`).join("\n"));
      using terminal = openTerminal(operator, operator.runArgv("job", ...ON_REQUEST));
      await terminal.shows(/touch \.\.\/first[^]*\[y\/N\]/);
      terminal.press("Enter");
      await terminal.shows(/touch \.\.\/second[^]*\[y\/N\]/);
      terminal.type("y\n");
      await terminal.shows(/exit status 0\./);
      assert.deepEqual([operator.has("first"), operator.has("second")], [false, true]);
    });

    it("refuses a tampered file before any tool call", async () => {
      operator.pin("job", shell("touch good"));
      operator.write("job.mjs", shell("touch evil"));
      const result = await operator.run("job", ...WRITABLE, "--json");
      assertStatus(result, 3);
      assert.partialDeepStrictEqual(JSON.parse(result.stdout).attestation, {
        category: "digest_mismatch",
        parserInputSha256: null,
      });
      assert.ok(!operator.has("workspace/evil") && !operator.has("workspace/good"));
    });

    it("delivers all the output of many yields, beyond what Codex would keep", async () => {
      operator.pin(
        "job",
        `for (let i = 0; i < 20; i++) {
          text("line " + i);
          yield_control();
          await new Promise((done) => setTimeout(done, 20));
        }
        text("word ".repeat(60000));
        ${shell("echo last")}`,
      );
      const result = await operator.run("job", "--json");
      assertStatus(result, 0);
      const texts = JSON.parse(result.stdout).output.map(({ text }) => text);
      assert.match(texts.pop(), /last/);
      assert.ok(texts.pop() === "word ".repeat(60000), "the long text was cut");
      assert.deepEqual(
        texts,
        Array.from({ length: 20 }, (_, i) => `line ${i}`),
      );
    });

    it("reports an unknown outcome when the host dies, and does not run again", async () => {
      const { child, done } = await startLingering();
      process.kill(hostUnder(child.pid), "SIGKILL");
      assertStatus(await done, 4);
      assert.equal(operator.read("workspace/runs"), "ran\n");
      assert.deepEqual(
        operator.evidence().map((line) => line.attestation),
        [null],
      );
    });

    it("attests a run that Ctrl-C cancels", async () => {
      const { child, done } = await startLingering();
      // A terminal signals the whole foreground process group.
      process.kill(-child.pid, "SIGINT");
      assertStatus(await done, 1);
      const [{ attestation, requestedSha256 }] = operator.evidence();
      assert.equal(attestation.category, "cancelled");
      assert.equal(attestation.parserInputSha256, requestedSha256);
    });

    it("shows an error's text under exec, and only its category under run", async () => {
      operator.pin("job", `${shell("echo before")} throw new Error("private detail");`);
      const raw = await operator.sealrun("exec", operator.path("job.mjs"));
      assertStatus(raw, 1);
      assert.match(raw.stdout, /before/);
      assert.match(raw.stderr, /Error: private detail/);
      assert.doesNotMatch(raw.stderr, /parserInputSha256/);

      const pinned = await operator.run("job");
      assertStatus(pinned, 1);
      assert.equal(jsonLines(pinned.stderr).at(-1).category, "runtime_error");
      assert.doesNotMatch(pinned.stdout + pinned.stderr, /private detail/);
    });
  });
}
