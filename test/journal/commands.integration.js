// `--journal`, `--journal-dir`, `show`, `replay` and `resume`.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Ajv2020 } from "ajv/dist/2020.js";
import { createRuntime } from "sealrun";
import { connect } from "sealrun/client";
import { hostOn, TRANSPORTS } from "../support/hosts.js";
import { cutAfter, linesOf } from "../support/journals.js";
import { CHECKOUT, CLI, cli, textsOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";
import { digestOf } from "../support/signers.js";

const TOOLS = `import { appendFileSync } from "node:fs";
export function pay(name) {
  appendFileSync(new URL("ledger", import.meta.url), name + "\\n");
  if (name === "nobody") throw new Error("no such account");
  return { paid: name };
}`;
const JOB = `const first = await tools.pay(load("input").name);
text(first.paid);
const second = await tools.pay("b");
text(second.payed.length);
`;

describe("journals on the command line", () => {
  const scratch = useScratch();
  let journal;
  let count = 0;
  const root = () => ["--root", scratch.root];
  const tools = () => ["--tools", scratch.write("tools.mjs", TOOLS)];
  const ledger = () => scratch.read("ledger").split("\n").slice(0, -1);
  const replay = (...flags) => cli(["replay", journal, ...root(), ...flags]);
  const resume = (path, ...flags) => cli(["resume", path, ...root(), ...tools(), ...flags]);

  function run(reference = scratch.program("job.mjs", JOB), name = "a") {
    const flags = ["--journal", journal, "--store", `input={"name":"${name}"}`];
    return cli(["run", "-", ...root(), ...tools(), ...flags], { input: JSON.stringify(reference) });
  }

  beforeEach(() => {
    journal = scratch.path(`${++count}.jsonl`);
    scratch.write("ledger", "");
  });

  it("do not show a paused call that was then declined as made", async () => {
    await using runtime = createRuntime({ tools: { pay: () => "paid" } });
    await runtime.runCode("await tools.pay()", { journal, approve: () => "pause" });
    await runtime.resume(journal, { approve: () => false });
    const { stdout } = await cli(["show", journal]);
    assert.match(stdout, /call 1 was taken up again\n.*call 1 failed .*not approved/);
  });

  it("diagnose a failure down to its line, and check the fix, with no call made again", async () => {
    const failed = await run();
    assert.equal(failed.status, 1);
    assert.doesNotMatch(failed.stderr, /TypeError/);

    const shown = (await cli(["show", journal])).stdout.replaceAll(/ +\d+\.\d+ s {2}| \d+ ms/g, "");
    assert.deepEqual(shown.split("\n").slice(1), [
      `digest ${digestOf(scratch.program("job.mjs", JOB))}`,
      'store: input = {"name":"a"}',
      'call 1: pay("a")',
      'call 1 returned after: {"paid":"a"}',
      'call 2: pay("b")',
      'call 2 returned after: {"paid":"b"}',
      "ended as runtime_error",
      "",
    ]);

    const replayed = await replay();
    assert.deepEqual([replayed.status, replayed.stdout], [1, failed.stdout]);
    assert.match(replayed.stderr, /^TypeError: .*'length'.*\n {4}at job\.mjs:4:19\n$/);

    const fixed = scratch.write("job.mjs", JOB.replace("payed", "paid"));
    assert.match((await replay()).stderr, /size_mismatch[^]*--draft/);
    assert.deepEqual(
      await replay("--draft", fixed).then(({ status, stdout }) => [status, stdout]),
      [0, "a\n1\n"],
    );
    const wrong = await replay("--draft", scratch.write("wrong.mjs", JOB.replace('"b"', '"c"')));
    assert.equal(wrong.status, 1);
    assert.match(wrong.stderr, /recorded: call 2: pay\n {2}replayed: call 2: pay\n.*--full/);
    const full = await replay("--draft", scratch.path("wrong.mjs"), "--full");
    assert.match(full.stderr, /recorded: call 2: pay\("b"\)\n {2}replayed: call 2: pay\("c"\)/);
    assert.deepEqual(ledger(), ["a", "b"]);
  });

  it("name the file of a program in which a call failed, and take any of its files as a draft", async () => {
    const pay = "export const pay = (name) =>\n  tools.pay(name);";
    const sources = {
      "main.mjs": 'import { pay } from "./lib/pay.mjs"; await pay("nobody");',
      "lib/pay.mjs": pay,
    };
    const program = scratch.programOf(sources, { grants: { tools: ["pay"] } });
    await run(program);
    assert.match(
      (await replay()).stderr,
      /^no such account\n.*lib\/pay\.mjs:2:9\)\n.*main\.mjs:1:/,
    );
    const fixed = { ...sources, "lib/pay.mjs": pay.replace(";", ".catch(text);") };
    const rebuilt = scratch.write(
      "fixed.json",
      JSON.stringify({ ...program, files: scratch.programOf(fixed).files }),
    );
    for (const draft of [scratch.path("lib/pay.mjs"), rebuilt]) {
      const { status, stdout } = await replay("--draft", draft);
      assert.deepEqual([status, stdout], [0, "no such account\n"]);
    }
  });

  it("refuse a journal that exists, and never write evidence over one", async () => {
    await run();
    const before = fs.readFileSync(journal, "utf8");
    const again = await run();
    assert.deepEqual([again.status, ledger().length], [2, 2]);
    assert.match(again.stderr, /already exists/);
    const cut = cutAfter(journal, 3);
    assert.equal((await resume(cut, "--attestation", cut)).status, 2);
    assert.deepEqual([fs.readFileSync(journal, "utf8"), linesOf(cut).length], [before, 3]);
  });

  describe("after a crash in the middle of a call", () => {
    let cut;
    beforeEach(async () => {
      await run(scratch.program("job.mjs", JOB.replace("payed.length", "paid")));
      journal = cut = cutAfter(journal, 4);
      scratch.write("ledger", "");
    });

    it("name the call in show and resume, and replay up to it", async () => {
      assert.match((await cli(["show", cut])).stdout, /no ending.*\nCall 2, to pay, has no result/);
      const { status, stderr } = await resume(cut);
      assert.match(stderr, /call 2: pay\n.*--again N/);
      const replayed = await replay();
      assert.deepEqual([status, replayed.status, replayed.stdout, ledger()], [4, 4, "a\n", []]);
      for (const flags of [
        ["--again", "1"],
        ["--again", "2", "--fail", "2"],
      ]) {
        assert.equal((await resume(cut, ...flags)).status, 2);
      }
    });

    for (const [flags, expected] of [
      [
        ["--again", "2"],
        [0, "a\nb\n", ["b"]],
      ],
      [
        ["--result", '2={"paid":"by hand"}'],
        [0, "a\nby hand\n", []],
      ],
      [
        ["--fail", "2"],
        [1, "a\n", []],
      ],
    ]) {
      it(`go on as ${flags[0]} says`, async () => {
        const { status, stdout } = await resume(
          cut,
          ...flags,
          "--attestation",
          scratch.path("evidence"),
        );
        assert.deepEqual([status, stdout, ledger()], expected);
        assert.ok(JSON.parse(scratch.read("evidence")).attestation.parserInputBytes > 0);
        const replayed = await replay();
        assert.deepEqual([replayed.status, replayed.stdout], [status, stdout]);
        assert.equal((await resume(cut)).status, 3);
      });
    }
  });

  it("show nothing that could drive a terminal, and say what they cut", async () => {
    const source = scratch.write("loud.mjs", 'await tools.pay("\\x9b2J" + "x".repeat(600))');
    await cli(["exec", source, ...tools(), "--journal", journal]);
    const [brief, full] = [await cli(["show", journal]), await cli(["show", journal, "--full"])];
    assert.match(brief.stdout, /pay\("\\u009b2Jx+… \[105 more characters/);
    assert.ok(full.stdout.includes("x".repeat(600)) && !full.stdout.includes("\x9b"));
  });

  it("fit their JSON Schema in every kind of line", async () => {
    await using runtime = createRuntime({ tools: { act: () => 1 } });
    const code = "Date.now(); await tools.act(new Uint8Array(1))";
    await runtime.runCode(code, { journal, approve: () => "pause", store: { a: 1 } });
    await runtime.resume(journal, { approve: () => true });
    assert.equal(JSON.parse((await replay()).stdout).value, 1);
    const schema = JSON.parse(fs.readFileSync(`${CHECKOUT}/schema/journal.schema.json`, "utf8"));
    const isValid = new Ajv2020({ strict: true }).compile(schema);
    const answer = { id: 1, at: 0, answer: "yes", by: "ada" };
    const lines = [
      ...linesOf(journal),
      ...[
        { type: "read", key: "a", json: "1" },
        { type: "decision", ...answer, signature: "" },
        { type: "decided", ...answer, fingerprint: "" },
      ].map((line) => ({ ...line, hash: "0".repeat(64) })),
    ];
    for (const line of lines) {
      assert.ok(isValid(line), JSON.stringify(isValid.errors));
      assert.ok(!isValid({ ...line, unknown: 1 }));
    }
    assert.equal(new Set(lines.map(({ type }) => type)).size, schema.oneOf.length);
  });

  for (const transport of TRANSPORTS) {
    it(`are kept by a host over ${transport.name}, for show and replay only`, async () => {
      const directory = scratch.path(`journals-${count}`);
      const { target, token, stop } = await hostOn(transport, scratch, [
        "--journal-dir",
        directory,
      ]);
      try {
        await using host = await connect(target, {
          token,
          tools: { pay: (name) => ({ paid: name }) },
        });
        const reference = scratch.program("job.mjs", JOB);
        const store = { input: { name: "a" }, unread: "private" };
        assert.deepEqual(textsOf(await host.run(reference, { store })), ["a"]);
        journal = `${directory}/${fs.readdirSync(directory).join()}`;
        assert.doesNotMatch(fs.readFileSync(journal, "utf8"), /private/);
        assert.match((await replay()).stderr, /at job\.mjs:4:19/);
        assert.match((await resume(cutAfter(journal, 2))).stderr, /for show and replay only/);

        // After a refusal a client dials again, and a host that it starts would make the directory.
        await using other = await connect(target, { token });
        fs.rmSync(directory, { recursive: true });
        assert.equal((await host.run(reference, { store })).category, "unavailable");
        await assert.rejects(
          other.runRaw("1"),
          ({ message }) => /journal/.test(message) && !message.includes(directory),
        );
      } finally {
        await stop();
      }
    });
  }

  it("are kept by sealrun mcp", async () => {
    const directory = scratch.path("mcp-journals");
    const client = new Client({ name: "test", version: "0" });
    const args = [CLI, "mcp", "--code", ...tools(), "--journal-dir", directory];
    await client.connect(new StdioClientTransport({ command: process.execPath, args }));
    await client.callTool({ name: "run_code", arguments: { code: 'await tools.pay("a")' } });
    await client.close();
    journal = `${directory}/${fs.readdirSync(directory).join()}`;
    assert.match((await cli(["show", journal])).stdout, /call 1: pay\("a"\)/);
    assert.deepEqual([JSON.parse((await replay()).stdout).value, ledger()], [{ paid: "a" }, ["a"]]);
  });
});
