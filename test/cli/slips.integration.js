// An operator's slip must not drop a policy or destroy a record, at any command.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import * as fs from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { connect } from "sealrun/client";
import { cutAfter, rechain } from "../support/journals.js";
import { CLI, cli, jsonLines, startCli, until } from "../support/processes.js";
import { Scratch } from "../support/scratch.js";
import { makeSigner } from "../support/signers.js";

const TOOLS = `import { appendFileSync } from "node:fs";
  export const act = () => appendFileSync(new URL("acts", import.meta.url), "x");
  export const hang = () => new Promise(() => {});`;

describe("an operator's slip", () => {
  let scratch;
  beforeEach(() => {
    scratch = new Scratch();
    scratch.write("tools.mjs", TOOLS);
    const { privateKey } = generateKeyPairSync("ed25519");
    scratch.write("key.pem", privateKey.export({ type: "pkcs8", format: "pem" }), 0o600);
  });
  afterEach(() => scratch.remove());

  function job(source = "await tools.act()") {
    const fields = { grants: { tools: ["act", "hang"] } };
    const program = scratch.programOf({ "job.mjs": source }, fields);
    scratch.write("job.json", JSON.stringify(program));
    return program;
  }
  const sealrun = (...args) => cli(args, { cwd: scratch.root });
  const COMMON = ["--root", ".", "--tools", "tools.mjs"];
  const run = (...flags) => sealrun("run", "job.json", ...COMMON, ...flags);
  const SIGNED = ["--signing-key", "key.pem"];
  const linesIn = (name) => jsonLines(scratch.read(name));

  describe("in repeating a flag", () => {
    const COMMANDS = [
      "pin x",
      "build x --out y",
      "approve x --key k --by b",
      "verify x",
      "run x",
      "exec x",
      "replay x",
      "resume x",
      "mcp",
      "host",
      "codex run x",
      "codex exec x",
      "codex resume x",
      "codex launch",
    ];
    for (const command of COMMANDS) {
      it(`is a usage error for ${command}`, async () => {
        const flags = ["--config", "policy.toml", "--config=limits.toml"];
        const { status, stderr } = await sealrun(...command.split(" "), ...flags);
        assert.deepEqual([status, stderr.split("\n")[0]], [2, "error: --config is given twice"]);
      });
    }

    for (const flags of [
      "--approvers a --approvers b",
      "--timeout-ms 5 --timeout-ms 50000",
      "--require-confinement --no-require-confinement",
      "--store a=1 --store a=2",
      "--tools other.mjs",
    ]) {
      it(`is a usage error for ${flags}`, async () => {
        job();
        const { status, stderr } = await run(...flags.split(" "));
        assert.equal(status, 2);
        assert.match(stderr, /twice/);
      });
    }

    it("is a usage error if an empty variable leaves a flag with no value", async () => {
      job();
      const { status, stderr } = await run("--attestation", "--config=policy.toml");
      assert.deepEqual([status, fs.existsSync(scratch.path("acts"))], [2, false]);
      assert.match(stderr, /--attestation has no value/);
    });

    it("adds to a list", async () => {
      job();
      const owners = [String(process.getuid()), "12345"].flatMap((id) => ["--allow-owner", id]);
      assert.equal((await run(...owners)).status, 0);
    });

    it("is a usage error if the host's variable names another file", async () => {
      const env = { SEALRUN_HOST_CONFIG: scratch.write("policy.toml", "") };
      const { status, stderr } = await cli(["host", "--config", "limits.toml"], { env, input: "" });
      assert.equal(status, 2);
      assert.match(stderr, /--config and SEALRUN_HOST_CONFIG/);
    });
  });

  describe("in leaving records to the settings file", () => {
    const CONFIG = 'signingKey = "key.pem"\n[host]\nevidence = "log"\njournalDir = "journals"';
    const server = (...args) => ({
      command: process.execPath,
      args: [CLI, ...args, "--root", scratch.root, "--config", scratch.path("c.toml")],
    });
    const ENTRY_POINTS = {
      run: () => run("--config", "c.toml"),
      async host(program) {
        await using host = await connect({ ...server("host"), protocol: "framed" });
        await host.run(program, { tools: { act() {}, hang() {} } });
      },
      async "a host that has only SEALRUN_HOST_CONFIG"(program) {
        const args = [
          `SEALRUN_HOST_CONFIG=${scratch.path("c.toml")}`,
          process.execPath,
          CLI,
          "host",
          "--root",
          scratch.root,
        ];
        await using host = await connect({ command: "env", args, protocol: "framed" });
        await host.run(program, { tools: { act() {}, hang() {} } });
      },
      async mcp() {
        const client = new Client({ name: "test", version: "1" });
        const files = [scratch.path("job.json"), "--tools", scratch.path("tools.mjs")];
        await client.connect(new StdioClientTransport(server("mcp", ...files)));
        await client.callTool({ name: "job", arguments: {} }).finally(() => client.close());
      },
    };
    for (const [name, start] of Object.entries(ENTRY_POINTS)) {
      it(`gets signed evidence and a journal from ${name}`, async () => {
        scratch.write("c.toml", CONFIG);
        await start(job());
        const [started, ended, ...rest] = linesIn("log");
        assert.partialDeepStrictEqual(started, { started: true, programName: "job" });
        assert.partialDeepStrictEqual(ended, {
          runId: started.runId,
          attestation: { category: "completed" },
          confinement: { seccomp: true },
        });
        const { predicate } = JSON.parse(atob(ended.receipt.payload));
        assert.deepEqual([predicate.confinement, rest], [ended.confinement, []]);
        assert.deepEqual(fs.readdirSync(scratch.path("journals")), [`${started.runId}.jsonl`]);
      });
    }

    it("gets evidence from resume, and a journal from exec", async () => {
      job();
      scratch.write("c.toml", CONFIG);
      await run("--journal", "j");
      await sealrun("resume", cutAfter(scratch.path("j"), 1), ...COMMON, "--config", "c.toml");
      await sealrun("exec", "job.mjs", "--tools", "tools.mjs", "--config", "c.toml");
      const [started, ended, ...rest] = linesIn("log");
      assert.deepEqual(
        [ended.runId, ended.attestation.category, rest],
        [started.runId, "completed", []],
      );
      assert.equal(fs.readdirSync(scratch.path("journals")).length, 1);
    });

    it("holds a replayed draft to its time limit", async () => {
      job("1");
      await run("--journal", "j");
      scratch.write("c.toml", "[limits]\ncpuMs = 100");
      const draft = scratch.write("draft.mjs", "for (;;);");
      const { stderr } = await sealrun("replay", "j", "--draft", draft, "--config", "c.toml");
      assert.match(stderr, /CPU time limit of 100 ms/);
    });

    it("is refused a token for a host that does not listen", async () => {
      scratch.write("c.toml", '[host]\ntokenFile = "token"');
      const { status, stderr } = await sealrun("host", "--config", "c.toml");
      assert.equal(status, 2);
      assert.match(stderr, /needs --listen/);
    });
  });

  describe("in naming an output", () => {
    const OUTPUTS = {
      "--attestation": (path) => run("--attestation", path),
      "--receipt": (path) => run(...SIGNED, "--receipt", path),
      "--evidence": (path) => run("--evidence", path),
      "pin --out": (path) => sealrun("pin", "job.mjs", "--root", ".", "--out", path),
      "build --out": (path) => sealrun("build", "job.mjs", "--root", ".", "--out", path),
    };
    for (const [name, write] of Object.entries(OUTPUTS)) {
      it(`destroys nothing with ${name}, which replaces only its own kind`, async () => {
        job();
        const signer = makeSigner(scratch, "release");
        const others = [signer.key, scratch.write("revoked", signer.publicKey)];
        const krl = scratch.path("krl");
        execFileSync("ssh-keygen", ["-q", "-k", "-f", krl, `${signer.key}.pub`]);
        others.push(krl, scratch.write("notes.json", '{"time":"noon"}'), scratch.path("key.pem"));
        await run(...SIGNED, "--journal", "j", "--receipt", "receipt", "--evidence", "log");
        others.push(scratch.path("j"));
        if (name !== "--receipt") others.push(scratch.path("receipt"));
        if (name !== "--evidence") others.push(scratch.path("log"));
        for (const path of others) {
          const before = fs.readFileSync(path);
          const { status, stderr } = await write(path);
          assert.deepEqual([status, fs.readFileSync(path)], [2, before], path);
          assert.match(stderr, /was left alone, because it holds something other than/);
        }
        assert.equal(scratch.read("acts"), "x");

        scratch.write("out", "\n");
        assert.equal((await write("out")).status, 0);
        scratch.write("out", `\uFEFF${scratch.read("out").trim().replaceAll("\n", "\r\n")}\r\n`);
        assert.equal((await write("out")).status, 0);
      });
    }

    for (const flags of ["--attestation", "--evidence", "--journal"]) {
      it(`runs nothing if --receipt and ${flags} name one file`, async () => {
        job();
        const { status } = await run(...SIGNED, "--receipt", "same", flags, "./same");
        assert.deepEqual([status, fs.existsSync(scratch.path("acts"))], [2, false]);
      });
    }

    it("spares an empty list of revoked keys, and every file if the command is wrong", async () => {
      job();
      const policy = [
        "--approvers",
        scratch.write("approvers", ""),
        "--revoked",
        scratch.write("revoked", ""),
      ];
      for (const flag of ["--attestation", "--evidence"]) {
        assert.deepEqual(
          [(await run(...policy, flag, "revoked")).status, scratch.read("revoked")],
          [2, ""],
        );
      }
      await run("--attestation", "line");
      const before = scratch.read("line");
      for (const slip of ["--config=absent.toml", "--evidence=line"]) {
        assert.deepEqual(
          [(await run("--attestation", "line", slip)).status, scratch.read("line")],
          [2, before],
        );
      }
    });

    it("adds to its own output, and to a log whose first line is torn", async () => {
      job('text("hi")');
      const script = '"$@" --attestation /dev/stdout --evidence log >> out';
      const command = ["-c", script, "sh", process.execPath, CLI, "run", "job.json", ...COMMON];
      scratch.write("log", '{"time":"2026-12-31T09:15:50.490Z","run');
      for (const _ of [1, 2]) execFileSync("sh", command, { cwd: scratch.root, stdio: "ignore" });
      assert.match(scratch.read("out"), /^(hi\n\{"time".*\n){2}$/);
    });

    it("leaves no older success behind a resume that is killed", async () => {
      job("await tools.act(); text(1); await tools.hang()");
      await run("--journal", "j", "--timeout-ms", "60000", "--tool-calls", "1");
      const [start] = linesIn("j");
      scratch.write("j", rechain([{ ...start, limits: { ...start.limits, toolCalls: 9 } }]));
      scratch.write(
        "line",
        '{"runId":"1","requestedSha256":null,"attestation":{"category":"completed"}}',
      );
      const running = startCli(["resume", "j", ...COMMON, "--attestation", "line"], {
        cwd: scratch.root,
      });
      await until(() => running.printed.stdout === "1\n");
      running.child.kill("SIGKILL");
      await running.done;
      assert.equal(scratch.read("line"), "");
    });

    it("keeps the earlier records through a resume that resumes nothing", async () => {
      job("await tools.act(); await tools.hang()");
      const flags = [...COMMON, ...SIGNED, "--receipt", "receipt", "--attestation", "line"];
      const running = startCli(["run", "job.json", ...flags, "--journal", "j"], {
        cwd: scratch.root,
      });
      await until(
        () => fs.existsSync(scratch.path("j")) && scratch.read("j").includes('"tool":"hang"'),
      );
      running.child.kill("SIGINT");
      await running.done;
      const records = () => [scratch.read("receipt"), scratch.read("line")];
      const earlier = records();
      assert.equal((await sealrun("resume", "j", ...flags)).status, 4);
      const denied = ["--fail", "2", "--allow-tool", "act"];
      assert.equal((await sealrun("resume", "j", ...flags, ...denied)).status, 3);
      assert.deepEqual(records(), earlier);
      assert.equal((await sealrun("resume", "j", ...flags, "--result", "2=1")).status, 0);
      assert.equal(linesIn("line")[0].attestation.category, "completed");
    });
  });

  describe("or a crash", () => {
    it("leaves a line for a run that is killed", async () => {
      job("await tools.act(); text(1); await tools.hang()");
      const running = startCli(["run", "job.json", ...COMMON, "--evidence", "log"], {
        cwd: scratch.root,
      });
      await until(() => running.printed.stdout === "1\n");
      running.child.kill("SIGKILL");
      await running.done;
      assert.deepEqual(
        linesIn("log").map(({ started }) => started),
        [true],
      );
    });

    it("runs nothing whose start cannot be recorded", async () => {
      job();
      const { status, stderr } = await run("--evidence", "/dev/full");
      assert.deepEqual([status, fs.existsSync(scratch.path("acts"))], [1, false]);
      assert.match(stderr, /ENOSPC[^]*"category":"unavailable"/);
    });

    it("says that effects are unknown only if a timeout leaves a call open", async () => {
      for (const [source, effects] of [
        ["await tools.hang()", "unknown"],
        ["await tools.act(); for (;;);", undefined],
      ]) {
        job(source);
        await run("--timeout-ms", "1500", "--attestation", "line", "--evidence", "log");
        for (const line of [linesIn("line")[0], linesIn("log").at(-1)]) {
          assert.deepEqual([line.attestation.category, line.effects], ["timed_out", effects]);
        }
      }
    });

    it("follows a log that is rotated or removed", async () => {
      const program = job("1");
      const args = [CLI, "host", "--root", scratch.root, "--evidence", scratch.path("log")];
      await using host = await connect({ command: process.execPath, args, protocol: "framed" });
      const once = () => host.run(program, { tools: { act() {}, hang() {} } });
      await once();
      fs.renameSync(scratch.path("log"), scratch.path("log.1"));
      await once();
      assert.deepEqual([linesIn("log.1").length, linesIn("log").length], [2, 2]);
      fs.rmSync(scratch.path("log"));
      await once();
      assert.equal(linesIn("log").length, 2);
    });
  });
});
