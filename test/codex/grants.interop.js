// Programs under Codex: their sandbox grants, approvals, writable roots and input.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { attempt } from "../support/interop/comparison.js";
import { exec, say, startProvider } from "../support/interop/mock-provider.js";
import { assertStatus, Operator, shell } from "../support/interop/operator.js";
import { itOnce, RELEASES } from "../support/interop/releases.js";
import { Sshd, useSshd } from "../support/interop/sshd.js";
import { openTerminal } from "../support/interop/terminal.js";
import { CHECKOUT, cli } from "../support/processes.js";
import { approvedBy, makeSigner } from "../support/signers.js";

const WRITABLE = ["--sandbox", "workspace-write"];
const UNLIMITED = ["--sandbox", "danger-full-access"];
const ON_REQUEST = ["--approval-policy", "on-request"];
const NEVER = ["--approval-policy", "never"];
const ESCALATED = { sandbox_permissions: "require_escalated", justification: "To leave a mark" };

const tryEach = (...statements) =>
  statements.map((code) => `try { ${code} } catch (error) { text(String(error)); }`).join("\n");
const patch = (path) =>
  `await tools.apply_patch("*** Begin Patch\\n*** Add File: ${path}\\n+x\\n*** End Patch");`;

function writeProgram(operator, name, source, { sandbox, signers = [], ...fields } = {}) {
  const grants = { tools: ["exec_command", "apply_patch"], sandbox };
  const program = operator.programOf({ [`${name}.mjs`]: source }, { grants, ...fields });
  operator.write(`${name}.ref`, JSON.stringify(approvedBy(program, ...signers)));
}

function assertRefused(result, category, reason) {
  assertStatus(result, 3);
  assert.match(result.stderr, new RegExp(`"category":"${category}","parserInputBytes":0`));
  if (reason) assert.match(result.stderr, reason);
}

function assertUnusable(result, reason) {
  assertStatus(result, 2);
  assert.match(result.stderr, reason);
}

for (const release of RELEASES) {
  describe(`a program's sandbox, on ${release.version}`, () => {
    it("is the one that it was granted, if the operator allows that much", async () => {
      for (const { sandbox, flags, made } of [
        { flags: WRITABLE, made: [false, false] },
        { sandbox: "workspace-write", flags: UNLIMITED, made: [true, false] },
        { sandbox: "danger-full-access", flags: UNLIMITED, made: [true, true] },
        { sandbox: "any", flags: WRITABLE, made: [true, false] },
      ]) {
        const operator = new Operator(release);
        writeProgram(operator, "job", shell("touch in ../out"), { sandbox });
        assertStatus(await operator.run("job", ...flags), 0);
        assert.deepEqual([operator.has("workspace/in"), operator.has("out")], made, sandbox);
      }
    });

    itOnce(release, "is refused, after its approvals, if the operator allows less", async () => {
      const operator = new Operator(release);
      const approvers = ["--approvers", operator.write("keys", makeSigner(operator, "a").line)];
      writeProgram(operator, "job", shell("true"), { sandbox: "workspace-write" });
      assertRefused(await operator.run("job"), "policy_refused", /allows only read-only/);
      assertRefused(await operator.run("job", ...approvers), "approval_refused");
    });

    it("is refused if the machine makes Codex choose another", async () => {
      const result = await attempt(release, "run", (operator) => {
        writeProgram(operator, "granted", shell("true"), { sandbox: "workspace-write" });
        const files = { "etc/codex/requirements.toml": { allowed_sandbox_modes: ["read-only"] } };
        return { files, program: "", pin: "granted", runFlags: WRITABLE };
      });
      assertRefused(result, "policy_refused", /managed settings impose read-only/);
    });

    it("cannot be left, and the operator is asked only for the grant any", async () => {
      const features = { exec_permission_approvals: true };
      const operator = new Operator(release, undefined, { features });
      const widened = {
        sandbox_permissions: "with_additional_permissions",
        additional_permissions: { file_system: { write: [operator.path("out")] } },
      };
      fs.mkdirSync(operator.path("out"));
      const escape = shell("touch ../out/escalated", ESCALATED);
      const ways = [
        escape,
        shell("touch ../out/widened", widened),
        patch(operator.path("out/patched")),
      ];
      writeProgram(operator, "job", tryEach(...ways), { sandbox: "workspace-write" });
      for (const policy of ["on-request", "untrusted"]) {
        using terminal = openTerminal(
          operator,
          operator.runArgv("job", ...UNLIMITED, "--approval-policy", policy),
        );
        const { input: screen } = await terminal.shows(/exit status 0\.|\[y\/N\]/);
        assert.doesNotMatch(screen, /\[y\/N\]/);
        assert.match(screen, /declined to change files, since that could leave/);
        assert.deepEqual(fs.readdirSync(operator.path("out")), []);
        if (policy === "on-request") assert.equal(screen.match(/declined to run/g).length, 2);
      }
      writeProgram(operator, "job", escape, { sandbox: "any" });
      using terminal = openTerminal(operator, operator.runArgv("job", ...ON_REQUEST));
      await terminal.shows(/\[y\/N\]/);
      terminal.type("y\n");
      await terminal.shows(/exit status 0\./);
      assert.ok(operator.has("out/escalated"));
    });

    it("takes in each --writable-root, beside those of the configuration", async () => {
      const operator = new Operator(release);
      const names = ["a", 'b "c"', "configured", "other"];
      for (const name of names) fs.mkdirSync(operator.path(name));
      const roots = `exclude_slash_tmp = true\nwritable_roots = ["${operator.path("configured")}"]`;
      operator.write(
        "home/config.toml",
        operator.read("home/config.toml").replace("exclude_slash_tmp = true", roots),
      );
      const source = shell('for d in ../*/; do touch "$d/made"; done');
      writeProgram(operator, "job", source, { sandbox: "workspace-write" });
      const flags = ["--writable-root", "../a", "--writable-root", operator.path(names[1])];
      const made = () => names.filter((name) => operator.has(`${name}/made`));
      writeProgram(operator, "reader", source);
      assertStatus(await operator.run("reader", ...WRITABLE, ...flags), 0);
      assert.deepEqual(made(), []);
      assertStatus(await operator.run("job", ...WRITABLE, ...flags), 0);
      assert.deepEqual(made(), names.slice(0, 3));
    });

    itOnce(release, "refuses a --writable-root that it cannot use", async () => {
      const operator = new Operator(release);
      fs.mkdirSync(operator.path("a"));
      writeProgram(operator, "job", shell("true"), { sandbox: "workspace-write" });
      const flags = ["--writable-root", "../a"];
      for (const [more, reason] of [
        [flags, /needs --sandbox workspace-write/],
        [[...WRITABLE, "--writable-root", "missing"], /missing is not a directory/],
        [[...WRITABLE, "--writable-root", operator.stateDir], /state directory.*must lie outside/],
        [[...UNLIMITED, ...flags, "--attestation", "../a/log"], /--attestation.*must lie outside/],
      ]) {
        assertUnusable(await operator.run("job", ...more), reason);
      }
    });
  });

  describe(`a program's sandbox on a target, on ${release.version}`, () => {
    const sshd = useSshd();
    function operatorOf({ searchPath }) {
      const operator = new Operator(release);
      operator.options.env.PATH = searchPath;
      return operator;
    }

    it("is the granted one, with the target's own writable roots", async () => {
      const operator = operatorOf(sshd);
      fs.mkdirSync(sshd.path("tree/srv/extra"));
      fs.symlinkSync("extra", sshd.path("tree/srv/link"));
      const source = tryEach(
        shell("touch in /srv/extra/made /home/app/out"),
        shell("touch /home/app/out", ESCALATED),
        patch("/home/app/out"),
      );
      const run = (root) =>
        operator.run(
          "job",
          "--target",
          sshd.url,
          ...UNLIMITED,
          ...ON_REQUEST,
          "--writable-root",
          root,
        );
      const made = () =>
        [sshd.file("in"), sshd.path("tree/srv/extra/made"), sshd.path("tree/home/app/out")].map(
          (path) => fs.existsSync(path),
        );
      writeProgram(operator, "job", source);
      assertStatus(await run("/srv/link"), 0);
      assert.deepEqual(made(), [false, false, false]);
      writeProgram(operator, "job", source, { sandbox: "workspace-write" });
      const result = await run("/srv/link");
      assertStatus(result, 0);
      assert.match(result.stderr, /declined to run a command/);
      assert.deepEqual(made(), [true, true, false]);
      assertUnusable(await run("extra"), /must be a full path on the target/);
      assertUnusable(await run("/srv/missing"), /not a directory on the target/);
    });

    itOnce(release, "is refused where there is no bubblewrap to enforce it", async () => {
      await using bare = await new Sshd("/var/tmp").start({ isBusyBox: true });
      const operator = operatorOf(bare);
      writeProgram(operator, "job", shell("touch ran"));
      const result = await operator.run("job", "--target", bare.url, ...UNLIMITED);
      assertRefused(result, "policy_refused", /takes a working bubblewrap/);
      assert.ok(!fs.existsSync(bare.file("ran")));
    });
  });

  describe(`a tool that a program must confirm, on ${release.version}`, () => {
    const grants = { tools: ["exec_command"], confirm: ["exec_command"], sandbox: "any" };

    it("is refused to a run with no journal, and to a pin", async () => {
      using provider = await startProvider([exec("job", "job"), say("done")]);
      const operator = new Operator(release, provider);
      writeProgram(operator, "job", shell("touch made"), { grants });
      assertRefused(await operator.run("job", ...WRITABLE), "policy_refused", /need a person/);
      await operator.turn(["job"]);
      assert.match(provider.outputOf("job"), /policy_refused/);
      assert.ok(!operator.has("workspace/made"));
    });

    it("is a command that fails, and needs a second yes for its retry", async () => {
      const operator = new Operator(release);
      const { key, line } = makeSigner(operator, "ada");
      const journal = operator.path("journal");
      const flags = [...WRITABLE, "--deciders", operator.write("keys", line)];
      const source = `const cmd = "echo >> tries; test -e up";
        if ((await tools.exec_command({ cmd, login: false })).exit_code) throw new Error();`;
      writeProgram(operator, "job", source, { grants });
      const agree = () => cli(["decide", journal, "1", "--yes", "--key", key, "--by", "ada"]);
      const resume = (...more) =>
        operator.sealrun("resume", journal, "--root", operator.root, ...flags, ...more);
      const waiting = await operator.run("job", ...flags, ...NEVER, "--journal", journal);
      assertStatus(waiting, 5);
      assert.doesNotMatch(waiting.stderr, /still running|tries/);
      await agree();
      assert.match((await resume()).stderr, /workspace-write --approval-policy never/);
      assertStatus(await resume(...NEVER), 1);
      operator.write("workspace/up", "");
      assertStatus(await resume(...NEVER, "--retry", "1"), 5);
      await agree();
      assertStatus(await resume(...NEVER), 0);
      assert.equal(operator.read("workspace/tries"), "\n\n");
    });
  });

  describe(`approvers under Codex, on ${release.version}`, () => {
    let operator, signer, approvers;
    beforeEach(() => {
      operator = new Operator(release);
      signer = makeSigner(operator, "release");
      approvers = ["--approvers", operator.write("keys", signer.line)];
      writeProgram(operator, "job", 'text("ran")', { sandbox: "any", signers: [signer] });
    });

    itOnce(release, "are checked by the operator's ssh-keygen, after a new probe", async () => {
      operator.stateDir = operator.path("state");
      const script = `#!/bin/sh\necho "$TMPDIR" > ${operator.path("used")}\nexec /usr/bin/ssh-keygen "$@"`;
      operator.write("bin/ssh-keygen", script, 0o755);
      operator.options.env.PATH = `${operator.path("bin")}:${process.env.PATH}`;
      const evidence = ["--attestation", operator.path("evidence.jsonl")];
      assertStatus(await operator.run("job", ...WRITABLE, ...approvers, ...evidence), 0);
      assert.deepEqual(operator.evidence()[0].approvers, [
        { by: "release", fingerprint: signer.fingerprint },
      ]);
      assert.ok(operator.read("used").startsWith(operator.stateDir));
      fs.rmSync(operator.stateDir, { recursive: true });
    });

    itOnce(
      release,
      "must lie outside the writable roots, as must the revoked keys and ssh-keygen",
      async () => {
        const inside = operator.write("workspace/keys", signer.line);
        fs.symlinkSync(operator.path("keys"), operator.path("workspace/link"));
        fs.symlinkSync("workspace/link", operator.path("chain"));
        const run = (...flags) => operator.run("job", ...WRITABLE, ...flags);
        assertUnusable(await run("--approvers", inside), /--approvers file.*must lie outside/);
        assertUnusable(await run("--approvers", "../chain"), /--approvers file.*must lie outside/);
        const launched = await operator.startTurn(["job"], [...approvers, "--revoked", inside])
          .done;
        assertUnusable(launched, /--revoked file.*must lie outside/);
        operator.write("workspace/bin/ssh-keygen", "#!/bin/sh\n", 0o755);
        operator.options.env.PATH = `${operator.path("workspace/bin")}:${process.env.PATH}`;
        assertUnusable(await run(...approvers), /ssh-keygen on PATH.*must lie outside/);
      },
    );

    itOnce(release, "have the cause of a refusal shown to the operator alone", async () => {
      const missing = ["--approvers", "../missing"];
      const cause = /cannot use \S+missing \(ENOENT/;
      assertRefused(await operator.run("job", ...missing), "approval_refused", cause);

      using provider = await startProvider([exec("job", "job"), say("done")]);
      operator = new Operator(release, provider);
      writeProgram(operator, "job", "text(1)", { sandbox: "any", signers: [signer] });
      const { stderr } = await operator.turn(["job"], missing);
      assert.match(stderr, new RegExp(`^sealrun: job: approval_refused: ${cause.source}`, "m"));
      assert.match(provider.outputOf("job"), /approval_refused/);
      assert.doesNotMatch(provider.outputOf("job"), cause);
    });

    itOnce(
      release,
      "rule out a draft, a launch without pins, and a pin that is no program",
      async () => {
        operator.pin("plain", "text(1)");
        for (const result of [
          await operator.sealrun("exec", operator.path("job.mjs"), ...approvers),
          await operator.startTurn([], approvers).done,
          await operator.startTurn(["plain"], approvers).done,
        ]) {
          assertUnusable(result, /with approvers, only approved programs run/);
        }
      },
    );
  });

  describe(`programs as the pins of a launch, on ${release.version}`, () => {
    itOnce(release, "are refused unless their sandbox grant is any", async () => {
      const operator = new Operator(release);
      writeProgram(operator, "job", "text(1)");
      assertUnusable(
        await operator.startTurn(["job"]).done,
        /job is held to the read-only sandbox/,
      );
    });

    it("are refused by the host too", async () => {
      using provider = await startProvider([exec("job", "job"), say("done")]);
      const operator = new Operator(release, provider);
      writeProgram(operator, "job", shell("touch ran"), { sandbox: "workspace-write" });
      const { codex, stateDir, root } = operator;
      const pins = [{ name: "job", text: operator.read("job.ref"), isRepeatable: false }];
      const script = `import { launch } from "${CHECKOUT}/dist/codex/launch.js";
        import { resolveSettings } from "${CHECKOUT}/dist/config/settings.js";
        const options = ${JSON.stringify({ codex, stateDir, root, pins })};
        const settings = resolveSettings({ root: options.root });
        await launch(["exec", "--skip-git-repo-check", "go"], { ...options, settings, warn() {} });`;
      assertStatus(
        await operator.start([operator.node, operator.write("launch.mjs", script)]).done,
        0,
      );
      assert.match(provider.outputOf("job"), /policy_refused/);
      assert.ok(!operator.has("workspace/ran"));
    });

    it("take the model's JSON, each for its own call, and keep their run if it is refused", async () => {
      const refused = {
        deploy: /give it as JSON/,
        "deploy {days: 1}": /because of its input/,
        'deploy {"days":1,"days":2}': /given twice/,
        'deploy {"days":9007199254740993}': /cannot hold the number/,
        'deploy {"days":"one"}': /input_refused: deploy did not run.*days.*integer/,
        'plain {"days":1}': /exactly one of these names: deploy <JSON>, echo <JSON>, plain/,
      };
      using provider = await startProvider([
        ...Object.keys(refused).map((text, i) => exec(`bad-${i}`, text)),
        exec("early", '// @exec: {"yield_time_ms":1}\necho "early"'),
        exec("good", 'deploy\n{ "days": 7 }\n'),
        exec("again", 'deploy {"days":8}'),
        exec("plain", "plain"),
        exec("echo", 'echo "late"'),
        say("done"),
      ]);
      const operator = new Operator(release, provider);
      const signer = makeSigner(operator, "release");
      const common = { sandbox: "any", signers: [signer] };
      const input = { type: "object", properties: { days: { type: "integer" } } };
      const print = 'text(`got ${JSON.stringify(load("input"))}`);';
      const record = `await new Promise((done) => setTimeout(done, 2000));
        await tools.exec_command({ cmd: "echo " + load("input") + " >> seen", login: false });`;
      writeProgram(operator, "deploy", print, { ...common, input, description: "Ships it" });
      writeProgram(operator, "echo", record, { ...common, input: { type: "string" } });
      writeProgram(operator, "plain", print, common);
      const flags = ["--repeatable", "echo", "--approvers", operator.write("keys", signer.line)];
      await operator.turn(["deploy", "echo", "plain"], flags);

      const told = JSON.stringify(provider.requests[0]);
      assert.ok(
        told.includes("Ships it") &&
          told.includes(JSON.stringify(JSON.stringify(input)).slice(1, -1)),
      );
      for (const [i, reason] of Object.values(refused).entries()) {
        assert.match(provider.outputOf(`bad-${i}`), reason);
      }
      assert.match(provider.outputOf("good"), /got \{"days":7\}/);
      assert.match(provider.outputOf("again"), /already run/);
      assert.match(provider.outputOf("plain"), /got undefined/);
      assert.deepEqual(operator.read("workspace/seen").trim().split("\n").toSorted(), [
        "early",
        "late",
      ]);
      const deploys = operator.evidence().filter(({ pinName }) => pinName === "deploy");
      assert.deepEqual(
        deploys.map(({ attestation, approvers }) => [attestation.category, approvers[0].by]),
        [
          ["input_refused", "release"],
          ["completed", "release"],
        ],
      );
    });
  });
}
