// Decisions are signed by ssh-keygen alone, and written into journals by hand, unless a command is tested.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { createRuntime } from "sealrun";
import { connect } from "sealrun/client";
import { postgresJournals } from "sealrun/postgres";
import { hostOn, TRANSPORTS } from "../support/hosts.js";
import { cutAfter, linesOf, rechain, replay } from "../support/journals.js";
import { useWarnings } from "../support/mcp.js";
import { PASSWORD, usePostgres } from "../support/postgres.js";
import { CLI, cli, endLines, jsonLines, textsOf } from "../support/processes.js";
import { makeKeys, openReceipt } from "../support/receipts.js";
import { compileSchema } from "../support/schemas.js";
import { useScratch } from "../support/scratch.js";
import { approvedBy, makeSigner } from "../support/signers.js";

const SOURCE = "await tools.look(); text(await tools.refund({ order: 7 }));";
const GRANTS = { tools: ["look", "refund"], confirm: ["refund"] };
const WAITING = [{ callId: 2, name: "refund", input: { order: 7 } }];
const TOOLS = `import { appendFileSync } from "node:fs";
  export const look = () => 1;
  export const refund = ({ order }) => (appendFileSync(import.meta.dirname + "/ledger", order + ";"), "refunded");`;

describe("a tool that a program must confirm", () => {
  const scratch = useScratch();
  const postgres = usePostgres();
  let ada, bob, former, stranger, policy, keyFlags, tools;
  let program, journal;
  const ledger = () => scratch.read("ledger");
  const runtimeWith = (settings) => createRuntime({ root: scratch.root, tools, ...settings });

  before(async () => {
    const names = ["ada", "bob", "former", "stranger"];
    [ada, bob, former, stranger] = names.map((name) => makeSigner(scratch, name));
    policy = { deciders: scratch.path("deciders"), revoked: scratch.path("revoked") };
    keyFlags = ["--deciders", policy.deciders, "--revoked", policy.revoked];
    tools = { ...(await import(scratch.write("tools.mjs", TOOLS))) };
    process.env.PGPASSWORD = PASSWORD;
  });
  after(() => delete process.env.PGPASSWORD);
  beforeEach(() => {
    scratch.write("deciders", ada.line + bob.line + former.line);
    scratch.write("revoked", `${former.publicKey}\n`);
    scratch.write("ledger", "");
    program = scratch.programOf({ "job.mjs": SOURCE }, { grants: GRANTS });
    scratch.write("job.json", JSON.stringify(program));
    journal = scratch.path(crypto.randomUUID());
  });

  const sealrun = (...args) => cli(args, { cwd: scratch.root });
  const JOB = ["--root", ".", "--tools", "tools.mjs"];
  const decide = (signer, answer, name, ...flags) =>
    sealrun("decide", name, "2", `--${answer}`, "--key", signer.key, "--by", signer.name, ...flags);

  describe("with decisions in its journal", () => {
    const warnings = useWarnings();
    let runtime, call;
    const offer = (...decisions) =>
      fs.writeFileSync(journal, rechain([...linesOf(journal), ...decisions]));
    before(() => (runtime = runtimeWith({ policy })));
    after(() => runtime.close());
    beforeEach(async () => {
      assert.deepEqual((await runtime.run(program, { journal })).paused, WAITING);
      const [{ runId }] = linesOf(journal);
      call = { program, runId, id: 2, tool: "refund", inputJson: '{"order":7}' };
    });

    const moved = (change) => ({ ...ada.decide({ ...call, ...change }, "yes"), id: 2 });
    const SPOILED = {
      "another call": () => moved({ id: 1 }),
      "another run": () => moved({ runId: crypto.randomUUID() }),
      "another program": () => moved({ program: { ...program, name: "other" } }),
      "another input": () => moved({ inputJson: '{"order":8}' }),
      "another tool": () => moved({ tool: "look" }),
      "another attempt": () => moved({ attempt: 1 }),
      "a no that is made a yes": () => ({ ...ada.decide(call, "no"), answer: "yes" }),
      "another name": () => ({ ...ada.decide(call, "yes"), by: "bob" }),
      "a revoked key": () => former.decide(call, "yes"),
      "a revoked key's no": () => former.decide(call, "no"),
      "an unlisted key": () => stranger.decide(call, "yes", { by: "ada" }),
      "the namespace of approvals": () =>
        ada.decide(call, "yes", { namespace: "sealrun-approval" }),
      "the program's approval": () => ({
        ...ada.decide(call, "yes"),
        signature: ada.approve(program).signature,
      }),
      "no signature": () => ({ ...ada.decide(call, "yes"), signature: "" }),
    };
    for (const [title, make] of Object.entries(SPOILED)) {
      it(`goes on waiting after ${title}, and takes a good decision later`, async () => {
        offer(make());
        const { status, stderr } = await sealrun("resume", journal, ...JOB, ...keyFlags);
        assert.match(stderr, /the decision of call 2 by "\w+" does not count/);
        assert.deepEqual([status, ledger()], [5, ""]);
        offer(bob.decide(call, "yes"));
        const { category, deciders } = await runtime.resume(journal);
        const decider = { callId: 2, answer: "yes", by: "bob", fingerprint: bob.fingerprint };
        assert.deepEqual([category, deciders, ledger()], ["completed", [decider], "7;"]);
        assert.match(warnings(), /does not count/);
      });
    }

    it("takes no line's word that a decision was checked", async () => {
      const { signature: _signature, ...line } = ada.decide(call, "yes");
      offer({ ...line, type: "decided", fingerprint: ada.fingerprint });
      assert.deepEqual([(await runtime.resume(journal)).paused, ledger()], [WAITING, ""]);
    });

    it("declines the call if anyone says no, and asks again for a retry", async () => {
      offer(ada.decide(call, "yes"), bob.decide(call, "no"));
      const { category, calls } = await runtime.resume(journal);
      assert.deepEqual([category, calls.refund], ["runtime_error", { declined: 1 }]);
      assert.deepEqual((await runtime.resume(journal, { retry: [2] })).paused, WAITING);
      assert.equal(ledger(), "");
      offer(bob.decide({ ...call, attempt: 1 }, "yes"));
      assert.deepEqual([(await runtime.resume(journal)).category, ledger()], ["completed", "7;"]);
      assert.equal((await replay(journal, { root: scratch.root })).replay.difference, undefined);
      const fits = compileSchema("journal");
      for (const line of linesOf(journal)) assert.ok(fits(line), JSON.stringify(line));
    });

    it("makes the call once for one yes, though it is in doubt and the yes is repeated", async () => {
      const yes = ada.decide(call, "yes");
      offer(yes);
      await runtime.resume(journal);
      const started = linesOf(journal).findIndex(({ type }) => type === "again") + 1;
      journal = cutAfter(journal, started);
      const idempotent = { ...tools, refund: { idempotent: true, run: tools.refund } };
      await assert.rejects(runtime.resume(journal, { tools: idempotent }), {
        code: "outcome_unknown",
      });
      offer(yes);
      const { paused } = await runtime.resume(journal, { onDoubt: () => "again" });
      assert.deepEqual([paused, ledger()], [WAITING, "7;"]);
    });

    it("needs a later yes after a no that it cannot verify", async () => {
      offer(ada.decide(call, "yes"), bob.decide(call, "no", { by: "Bob" }));
      assert.deepEqual([(await runtime.resume(journal)).paused, ledger()], [WAITING, ""]);
      assert.match(warnings(), /It is a no, so the call needs a later yes/);
      offer(ada.decide(call, "yes"));
      assert.deepEqual([(await runtime.resume(journal)).category, ledger()], ["completed", "7;"]);
    });

    it("lets approve decline, but never stand in for a key", async () => {
      assert.deepEqual((await runtime.resume(journal, { approve: () => true })).paused, WAITING);
      await using keyless = runtimeWith({ approve: () => true });
      assert.equal((await keyless.resume(journal)).category, "policy_refused");
      offer(ada.decide(call, "yes"));
      const { calls } = await runtime.resume(journal, { approve: () => false });
      assert.deepEqual([calls.refund, ledger()], [{ declined: 1 }, ""]);
    });

    it("is not lifted by another program, for which the old yes is void", async () => {
      offer(ada.decide(call, "yes"));
      const lax = { ...program, grants: { tools: GRANTS.tools } };
      const resuming = ["resume", journal, ...JOB, ...keyFlags, "--program"];
      const { status } = await sealrun(...resuming, scratch.write("lax", JSON.stringify(lax)));
      assert.deepEqual([status, ledger()], [5, ""]);
      offer(ada.decide({ ...call, program: lax }, "yes"));
      assert.deepEqual([(await runtime.resume(journal)).category, ledger()], ["completed", "7;"]);
    });

    it("is not answered by the operator's flags", async () => {
      for (const flags of [["--again=2"], ["--result=2=1"], ["--retry=2"]]) {
        const { status } = await sealrun("resume", journal, ...JOB, ...keyFlags, ...flags);
        assert.ok([2, 3].includes(status), flags[0]);
      }
      assert.equal(ledger(), "");
    });

    it("names the decider in the audit of a resume that is killed in the call", async () => {
      offer(ada.decide(call, "yes"));
      const dies = `export const look = () => 1, refund = () => process.kill(process.pid, "SIGKILL");`;
      const flags = ["--root=.", "--tools", scratch.write("dies.mjs", dies), "--evidence=killed"];
      await sealrun("resume", journal, ...flags, ...keyFlags);
      const { status, stdout } = await sealrun("audit", "killed", "--json");
      const deciders = [{ callId: 2, answer: "yes", by: "ada", fingerprint: ada.fingerprint }];
      assert.partialDeepStrictEqual(JSON.parse(stdout).runs, [{ ending: "unknown", deciders }]);
      assert.equal(status, 4);
    });

    it("runs nothing while the keys cannot be read", async () => {
      offer(ada.decide(call, "yes"));
      fs.rmSync(policy.revoked);
      await assert.rejects(runtime.resume(journal), { code: "unavailable" });
      assert.equal(ledger(), "");
    });
  });

  it("is decided by the approvers if no deciders are set, and outlasts their rotation", async () => {
    const keys = makeKeys(scratch, "host");
    const approvers = scratch.write("approvers", ada.line + bob.line);
    await using runtime = runtimeWith({ policy: { approvers }, signingKey: keys.key });
    const first = await runtime.run(approvedBy(program, ada), { journal });
    assert.equal((await decide(bob, "yes", journal)).status, 0);
    scratch.write("approvers", bob.line + stranger.line);
    assert.equal((await runtime.resume(journal)).category, "approval_refused");
    const options = { program: approvedBy(program, stranger), receipt: true };
    const { predicate } = openReceipt((await runtime.resume(journal, options)).receipt, keys);
    assert.partialDeepStrictEqual(predicate, {
      programName: "job",
      approvers: [{ by: "stranger" }],
      deciders: [{ callId: 2, answer: "yes", by: "bob", fingerprint: bob.fingerprint }],
      resumes: { runId: first.runId },
    });
    assert.deepEqual([predicate.resumes.earlierPrograms, ledger()], [[], "7;"]);
  });

  it("lets the calls that have their yes end before a no can fail the run", async () => {
    const source = "await Promise.all([1, 2, 3, 4].map((order) => tools.refund({ order })))";
    const slow = { look() {}, refund: (input) => sleep(100).then(() => tools.refund(input)) };
    await using runtime = runtimeWith({ policy, tools: slow });
    await runtime.run(scratch.programOf({ "all.mjs": source }, { grants: GRANTS }), { journal });
    const deciding = ["no", "yes", "no", "yes"].map((answer, n) =>
      sealrun("decide", journal, `${n + 1}`, `--${answer}`, "--key", ada.key, "--by", "ada"),
    );
    for (const { status, stderr } of await Promise.all(deciding)) assert.equal(status, 0, stderr);
    const { calls, effects } = await runtime.resume(journal);
    assert.deepEqual([calls.refund, effects], [{ returned: 2, declined: 2 }, undefined]);
    assert.equal(ledger(), "2;4;");
  });

  it("is not decided by a key if its run asks approve and has no keys", async () => {
    await using runtime = runtimeWith({ approve: ({ needsPerson }) => !needsPerson || "pause" });
    await runtime.run(program, { journal });
    assert.match((await decide(ada, "yes", journal)).stderr, /waits for its application's/);
  });

  it("is not resumed with fewer safeguards than its run had", async () => {
    const approvers = scratch.write("approvers", ada.line + bob.line);
    const approved = scratch.write("approved", JSON.stringify(approvedBy(program, ada, bob)));
    const safeguards = [
      [`--approvers=${approvers}`, "--approvals-needed=2"],
      [`--deciders=${policy.deciders}`],
      [`--revoked=${policy.revoked}`],
      ["--evidence=log"],
    ];
    const all = safeguards.flat();
    await sealrun("run", approved, ...JOB, ...all, "--journal", journal);
    await decide(ada, "yes", journal);
    for (const forgotten of [...safeguards, ["--approvals-needed=2"]]) {
      const flags = all.filter((flag) => !forgotten.includes(flag));
      const { status, stderr } = await sealrun("resume", journal, ...JOB, ...flags);
      assert.match(stderr, /its run had "\w+".*, which a resume needs too/);
      assert.deepEqual([status, ledger()], [3, ""]);
    }
    assert.equal((await sealrun("resume", journal, ...JOB, ...all)).status, 0);
  });

  describe("at each entry point", () => {
    const inDatabase = () => ["--journals", postgres().url];
    const local = (settings) => async (stack, hasKeys) =>
      stack.use(runtimeWith({ ...settings(), ...(hasKeys && { policy }) }));
    const remote = (transport) => async (stack, hasKeys) => {
      const flags = [...inDatabase(), ...(hasKeys ? keyFlags : [])];
      const { target, token, stop } = await hostOn(transport, scratch, flags);
      stack.defer(stop);
      return stack.use(await connect(target, { token, tools }));
    };
    const RUNNERS = [
      ["the library", local(() => ({})), () => []],
      [
        "the library with PostgreSQL",
        local(() => ({ journals: postgresJournals(postgres().pool()) })),
      ],
      ...TRANSPORTS.map((each) => [each.name, remote(each)]),
    ];

    for (const [place, open, storeFlags = inDatabase] of RUNNERS) {
      it(`${place}: needs a journal, waits for a key, and then calls once`, async () => {
        await using stack = new AsyncDisposableStack();
        const runner = await open(stack, true);
        const approve = () => true;
        const refused = await runner.run(program, { approve });
        assert.deepEqual([refused.category, refused.calls], ["policy_refused", {}]);
        const { paused, calls } = await runner.run(program, { journal, approve });
        assert.deepEqual([paused, calls.refund], [WAITING, { paused: 1 }]);
        assert.deepEqual((await runner.resume(journal, { approve })).paused, WAITING);
        const listed = await sealrun("pending", "--json", ...storeFlags(), ...placeOf(storeFlags));
        const [{ journal: name, ...waiting }] = jsonLines(listed.stdout).filter((each) =>
          each.journal.endsWith(journal),
        );
        assert.deepEqual(waiting, { ...WAITING[0], decisions: [] });
        assert.equal((await decide(ada, "yes", name, ...storeFlags())).status, 0);
        assert.equal(ledger(), "");
        const done = await runner.resume(journal, { approve });
        assert.deepEqual([textsOf(done), ledger()], [["refunded"], "7;"]);
      });

      it(`${place}: does not start while nobody could decide`, async () => {
        await using stack = new AsyncDisposableStack();
        const runner = await open(stack, true);
        fs.rmSync(policy.deciders);
        const { category, calls } = await runner.run(program, { journal });
        assert.deepEqual([category, calls], ["policy_refused", {}]);
      });

      it(`${place}: with no keys, tells approve that it speaks for a person`, async () => {
        await using stack = new AsyncDisposableStack();
        const runner = await open(stack, false);
        assert.deepEqual((await runner.run(program, { journal })).paused, WAITING);
        const asked = [];
        const approve = ({ name, needsPerson }) => asked.push([name, needsPerson]) > 0;
        assert.equal((await runner.resume(journal, { approve })).category, "completed");
        assert.deepEqual([asked, ledger()], [[["refund", true]], "7;"]);
      });
    }
    const placeOf = (storeFlags) => (storeFlags().length > 0 ? [] : [scratch.root]);

    it("asTool: is refused, though its caller has a journal and agrees to all", async () => {
      await using runtime = runtimeWith({ approve: () => true });
      const job = runtime.asTool(program, { tools });
      const { error } = await runtime.runCode("await tools.job()", { tools: { job }, journal });
      assert.match(error.message, /policy_refused/);
      assert.equal(ledger(), "");
    });

    it("sealrun mcp: is refused, also with a directory of journals", async () => {
      const args = [CLI, "mcp", "job.json", ...JOB, "--journal-dir", "."];
      const options = { command: process.execPath, args, cwd: scratch.root, stderr: "ignore" };
      const client = new Client({ name: "test", version: "0" });
      await client.connect(new StdioClientTransport(options));
      const result = await client.callTool({ name: "job" }).finally(() => client.close());
      assert.match(result.content[0].text, /policy_refused/);
      assert.deepEqual([result.isError, ledger()], [true, ""]);
    });

    it("sealrun run: is refused without a journal, and exits with 5 with one", async () => {
      const refused = await sealrun("run", "job.json", ...JOB);
      assert.match(refused.stderr, /calls of "refund" need a person, so it needs a journal/);
      const slip = ["--journal", `${journal}-slip`, "--deciders=decidrs"];
      const misspelt = await sealrun("run", "job.json", ...JOB, ...slip);
      assert.match(misspelt.stderr, /need a person, but sealrun cannot use \S+decidrs \(ENOENT/);
      assert.equal(misspelt.status, 3);
      const flags = ["--journal", journal, "--attestation", "evidence"];
      const waiting = await sealrun("run", "job.json", ...JOB, ...flags);
      assert.match(waiting.stderr, /sealrun decide.*\n {2}call 2: refund\n/);
      assert.partialDeepStrictEqual(endLines(scratch.read("evidence")), [{ paused: [2] }]);
      const again = await sealrun("resume", journal, ...JOB, "--json");
      assert.deepEqual(JSON.parse(again.stdout).paused, WAITING);
      assert.deepEqual([refused.status, waiting.status, again.status, ledger()], [3, 5, 5, ""]);
    });
  });

  describe("sealrun decide and pending", () => {
    beforeEach(() => sealrun("run", "job.json", ...JOB, ...keyFlags, "--journal", journal));

    it("show the call, and what has been said of it", async () => {
      const { stdout } = await decide(ada, "no", journal, ...keyFlags);
      assert.match(stdout, /^tool +refund\ninput +\{"order":7\}$/m);
      assert.match((await decide(bob, "yes", journal)).stderr, /has a no from "ada"/);
      const line = `${journal}: call 2 (no by ada, yes by bob, not resumed yet): refund({"order":7})`;
      assert.ok((await sealrun("pending", scratch.root)).stdout.includes(line));
    });

    it("leave the journal alone after a slip", async () => {
      const before = fs.readFileSync(journal, "utf8");
      const as = (signer, by = signer.name) => ["--key", signer.key, "--by", by, ...keyFlags];
      for (const [status, ...args] of [
        [2, "2", ...as(ada)],
        [2, "2", "--yes", "--no", ...as(ada)],
        [2, "two", "--yes", ...as(ada)],
        [3, "1", "--yes", ...as(ada)],
        [3, "3", "--yes", ...as(ada)],
        [3, "2", "--yes", ...as(former)],
        [3, "2", "--yes", ...as(bob, "ada")],
      ]) {
        assert.equal((await sealrun("decide", journal, ...args)).status, status, args.join(" "));
      }
      assert.equal(fs.readFileSync(journal, "utf8"), before);
    });

    it("name a damaged journal, and still list the others", async () => {
      const text = fs.readFileSync(journal, "utf8");
      scratch.write("runs/a", text.replace("look", "loot"), 0o600);
      const sorted = linesOf(journal).map((line) =>
        JSON.stringify(line, Object.keys(line).toSorted()),
      );
      scratch.write("runs/sorted", sorted.join("\n") + "\n", 0o600);
      scratch.write("runs/june/b", text, 0o600);
      scratch.write("runs/notes.txt", "no journal");
      const { status, stdout, stderr } = await sealrun("pending", "runs");
      assert.deepEqual([status, stdout], [3, 'runs/june/b: call 2: refund({"order":7})\n']);
      assert.match(stderr, /runs\/a .*\n.*runs\/sorted /);
      assert.equal((await sealrun("pending", "rnus")).status, 2);
    });
  });
});
