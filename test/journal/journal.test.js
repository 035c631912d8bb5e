// Journals in the library: what is recorded, replaying, resuming and pausing.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createContext, runInContext } from "node:vm";
import { createRuntime, defineTool } from "sealrun";
import { z } from "zod";
import { resolveSettings } from "../../dist/config/settings.js";
import { ResumableJournal } from "../../dist/journal/resume.js";
import { FILES } from "../../dist/journal/stores/files.js";
import { cutAfter, linesOf, rechain, replay } from "../support/journals.js";
import { CHECKOUT, node, textsOf, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const JOB = `const a = await tools.act("a");
const b = await tools.act(load("input"));
text(a + b);`;

describe("a journal", () => {
  const scratch = useScratch();
  let runtime;
  let journal;
  let acts;
  let count = 0;
  const act = (input) => `did ${acts[acts.push(input) - 1]};`;
  before(() => (runtime = createRuntime({ root: scratch.root, tools: { act } })));
  beforeEach(() => {
    acts = [];
    journal = scratch.path(`${++count}.jsonl`);
  });
  after(() => runtime.close());

  const types = (path = journal) => linesOf(path).map(({ type }) => type);
  const record = (source = JOB, options) =>
    runtime.run(scratch.program("job.mjs", source), { journal, store: { input: "b" }, ...options });

  /** The journal of JOB, as a crash after that many lines leaves it. */
  async function crashedAfter(lines) {
    await record();
    acts = [];
    return cutAfter(journal, lines);
  }

  it("is left as it was by a resume that is stopped before its program is parsed", async () => {
    const path = await crashedAfter(2);
    const before = fs.readFileSync(path, "utf8");
    // A worker's queued output can still arrive then, which no timing gives for certain.
    await using resumable = await ResumableJournal.hold(FILES, path, resolveSettings({}).policy);
    const cell = resumable.open({
      request: { text: resumable.standing.program },
      terms: { tools: [] },
      store: { setJson() {} },
    });
    cell.emitted({ type: "text", text: "starting" });
    await cell.close({ category: "timed_out" }, "timeoutMs");
    assert.equal(fs.readFileSync(path, "utf8"), before);
  });

  describe("as it is written", () => {
    it("is private, and holds the reference but neither its source nor its exception", async () => {
      const { category } = await record(`${JOB} throw new Error(["se", "cret"].join(""));`);
      assert.deepEqual([category, fs.statSync(journal).mode & 0o777], ["runtime_error", 0o600]);
      assert.deepEqual(types(), ["start", "call", "result", "call", "result", "end"]);
      assert.equal(JSON.parse(linesOf(journal)[0].program).path, "job.mjs");
      assert.doesNotMatch(fs.readFileSync(journal, "utf8"), /secret|tools\.act/);
    });

    it("has a call before its tool starts, and a result before the program goes on", async () => {
      const seen = [];
      await record(JOB, { tools: { act: () => seen.push(types().join()) } });
      assert.deepEqual(seen, ["start,call", "start,call,result,call"]);
    });

    it("starts a call that the program does not await, as a run with no journal does", async () => {
      assert.equal((await record('tools.act("last");')).category, "completed");
      assert.deepEqual(acts, ["last"]);
    });

    it("refuses a file that exists, and runs nothing", async () => {
      fs.writeFileSync(journal, "earlier");
      await assert.rejects(record(), { code: "invalid_settings", message: /already exists/ });
      assert.deepEqual([acts, fs.readFileSync(journal, "utf8")], [[], "earlier"]);
    });

    it("keeps true time, with few lines for a loop that reads the clock", async () => {
      const source =
        "let n = 0; const from = Date.now(); while (Date.now() < from + 200) n++; text(from); text(n);";
      const before = Date.now();
      const [from, readings] = textsOf(await record(source)).map(Number);
      assert.ok(from >= before && from + 200 <= Date.now() + 1 && readings > 200);
      assert.deepEqual(types(), ["start", "timing", "end"]);
    });

    it("keeps true time after a stall between its readings of the two clocks", () => {
      let elapsedMs = 0;
      const stall = (now) => ((elapsedMs += 500), now);
      const script = fs.readFileSync(join(CHECKOUT, "dist/worker/scripts/journal.js"), "utf8");
      const context = createContext({ systemNow: () => stall(elapsedMs) });
      const install = runInContext(`Date.now = systemNow; ${script}`, context);
      const setup = { seed: "00", startedAt: 0, mode: "record" };
      const { engine } = install({ now: () => stall(elapsedMs) }, setup);
      // Each reading is followed by a stall, so no true reading is later than the last stall's start.
      for (const _ of "abc") assert.ok(engine.now() <= elapsedMs - 1000);
    });

    it("gives each run random numbers of its own", async () => {
      const source =
        "text(Math.random()); text(Math.random()); text(crypto.randomUUID()); text(crypto.randomUUID())";
      const runs = ["a", "b"].map((name) => runtime.runCode(source, { journal: journal + name }));
      assert.equal(new Set((await Promise.all(runs)).flatMap(textsOf)).size, 8);
    });
  });

  describe("replayed", () => {
    const replayed = (options) => replay(journal, { root: scratch.root, ...options });

    it("calls no tool, attests nothing, and gives the error with its line", async () => {
      await record(`${JOB}\nnull.property;`);
      const { result } = await replayed();
      assert.deepEqual(
        [acts.length, textsOf(result), result.attestation],
        [2, ["did a;did b;"], undefined],
      );
      assert.match(result.error, /^TypeError.*\n.*\.mjs:4:6/);
    });

    it("says where a failed call was made, and where the syntax is wrong", async () => {
      await record("\n\nawait tools.act();", {
        tools: { act: () => Promise.reject(new Error("no")) },
      });
      assert.match((await replayed()).result.error, /^no\n {4}at .*\.mjs:3:13$/);
      const draft = { kind: "raw", program: "\nlet = = 1;" };
      assert.match((await replayed({ draft })).result.error, /^SyntaxError.*\n.*:2:\d+$/);
    });

    it("shows the globals in one order, whatever its worker had made ready", async () => {
      await using web = createRuntime({ globals: "web" });
      const source = "text(Object.getOwnPropertyNames(globalThis).join())";
      const seen = new Set();
      for (const name of "abcd") {
        seen.add(textsOf(await web.runRaw(source, { journal: journal + name }))[0]);
      }
      seen.add(textsOf((await replay(`${journal}d`)).result)[0]);
      assert.equal(seen.size, 1);
    });

    it("names what an editor added to the file", async () => {
      await record();
      const text = fs.readFileSync(journal, "utf8");
      fs.writeFileSync(journal, `\uFEFF${text}`);
      await assert.rejects(replayed(), /line 1, which starts with a byte order mark/);
      fs.writeFileSync(journal, `${text}\n`);
      await assert.rejects(replayed(), /line 7, which is empty/);
    });

    it("authenticates the file again", async () => {
      await record();
      scratch.write("job.mjs", JOB.replace("a + b", "b + a"));
      assert.equal((await replayed()).result.category, "digest_mismatch");
    });

    it("does not wait for its timers", async () => {
      const source = "await new Promise((wake) => setTimeout(wake, 1500)); text(Date.now());";
      const [time] = textsOf(await record(source));
      const { result } = await replayed();
      assert.deepEqual(textsOf(result), [time]);
      assert.ok(result.usage.wallMs < 1500);
    });

    it("stops where a run was cut short", async () => {
      const run = await record(
        "await tools.act(); for (let n = 0; ; n++) if (n % 1e7 === 0) text(n);",
        {
          limits: { timeoutMs: 300 },
        },
      );
      const { result, replay: checked } = await replayed();
      assert.deepEqual([result.output, checked.hasReachedEnd], [run.output, true]);
    });

    it("has the rejections of calls past the limit on open ones", async () => {
      const source =
        "text((await Promise.allSettled([1, 2, 3].map(tools.act))).map((each) => each.status).join())";
      const run = await record(source, { limits: { openToolCalls: 2 } });
      assert.deepEqual([textsOf(run), acts], [["fulfilled,fulfilled,rejected"], [1, 2]]);
      assert.deepEqual((await replayed()).result.output, run.output);
    });

    it("has the time zone and locale of its run", async () => {
      const source = "text(new Date(0).toLocaleString())";
      const script = `import { createRuntime } from "sealrun";
        await createRuntime().runRaw(${JSON.stringify(source)}, { journal: process.argv[1] })`;
      const env = { TZ: "Asia/Kolkata", LANG: "de_DE.UTF-8" };
      await node(["--input-type=module", "-e", script, journal], { env });
      assert.deepEqual(textsOf((await replayed()).result), ["1.1.1970, 05:30:00"]);
    });

    const TIMED = `const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
      Date.now(); await sleep(1); await tools.act("a"); Date.now(); await tools.act("b");`;
    for (const [edit, from, to, recorded, actual] of [
      ["drops a clock reading and a timer", "Date.now(); await sleep(1);", ""],
      [
        "adds both",
        '"a");',
        '"a"); await sleep(1e6); for (const t = Date.now(); Date.now() < t + 9; );',
      ],
      ["changes an input", '"b"', '"c"', 2, { id: 2, tool: "act", inputJson: '"c"' }],
      [
        "adds a call",
        '"b");',
        '"b"); await tools.act();',
        undefined,
        { id: 3, tool: "act", inputJson: undefined },
      ],
      ["drops a call", 'await tools.act("b");', "", 2, "ends"],
      ["waits for ever", 'tools.act("b")', "new Promise(() => {})", 2, "ends"],
    ]) {
      it(`judges a draft that ${edit}`, async () => {
        await record(TIMED);
        const draft = { kind: "raw", program: TIMED.replace(from, to) };
        const {
          result,
          replay: { difference },
        } = await replayed({ draft });
        assert.deepEqual([difference?.recorded?.id, difference?.actual], [recorded, actual]);
        if (!actual) assert.equal(result.category, "completed");
      });
    }
  });

  it("judges a raw draft that waits for ever, which Codex's rules allow", async () => {
    await runtime.runRaw("await tools.act()", { journal });
    const draft = { kind: "raw", program: "await new Promise(() => {})" };
    assert.equal((await replay(journal, { draft })).replay.difference.actual, "waits");
  });

  describe("resumed", () => {
    it("sleeps only for what is left of a sleep that it was killed in", async () => {
      const source = `await tools.act(1); await new Promise((wake) => setTimeout(wake, 3_600_000));
        await tools.act(2);`;
      const controller = new AbortController();
      const running = record(source, { signal: controller.signal });
      await until(() => fs.existsSync(journal) && types().includes("timing"));
      const [start, ...rest] = linesOf(journal);
      controller.abort();
      await running;
      const anHourAgo = new Date(Date.parse(start.time) - 3_600_000).toISOString();
      const killed = scratch.write("killed", rechain([{ ...start, time: anHourAgo }, ...rest]));
      const { category } = await runtime.resume(killed, { limits: { timeoutMs: 10_000 } });
      assert.deepEqual([category, acts], ["completed", [1, 2]]);
    });

    it("repeats no finished call, takes its input from the record, and is attested", async () => {
      const result = await runtime.resume(await crashedAfter(3));
      assert.deepEqual(
        [acts, textsOf(result), result.attestation.category],
        [["b"], ["did a;did b;"], "completed"],
      );
    });

    it("names a call that is in doubt, and runs nothing", async () => {
      const cut = await crashedAfter(4);
      await assert.rejects(runtime.resume(cut), {
        code: "outcome_unknown",
        message: /call 2: act$/,
      });
      assert.deepEqual([acts, types(cut).length], [[], 4]);
    });

    for (const [how, options, expected] of [
      ["calls it again", { onDoubt: () => "again" }, [["b"], ["did a;did b;"]]],
      [
        "repeats an idempotent tool",
        { tools: { act: { run: act, idempotent: true } } },
        [["b"], ["did a;did b;"]],
      ],
      [
        "takes a result",
        { onDoubt: ({ callId, input }) => ({ result: input + callId }) },
        [[], ["did a;b2"]],
      ],
      ["fails it", { onDoubt: () => ({ error: "no" }) }, [[], []]],
    ]) {
      it(`${how} if told to`, async () => {
        const result = await runtime.resume(await crashedAfter(4), options);
        assert.deepEqual([acts, textsOf(result)], expected);
      });
    }

    it("goes on after a cancellation, but not after the program's own end", async () => {
      const controller = new AbortController();
      const source =
        'await tools.act(1); text("nap"); await new Promise((wake) => setTimeout(wake, 300)); await tools.act(2);';
      await record(source, { signal: controller.signal, onOutput: () => controller.abort() });
      assert.deepEqual([(await runtime.resume(journal)).category, acts], ["completed", [1, 2]]);
      await assert.rejects(runtime.resume(journal), {
        code: "invalid_request",
        message: /ended as completed/,
      });
    });

    it("is left as it was by a resume that is refused or lacks a tool", async () => {
      const cut = await crashedAfter(3);
      scratch.write("job.mjs", JOB.replace("a + b", "b + a"));
      assert.deepEqual(
        [(await runtime.resume(cut)).category, types(cut).length],
        ["digest_mismatch", 3],
      );
      scratch.write("job.mjs", JOB);
      assert.match((await runtime.resume(cut, { tools: {} })).cause, /needs the tool "act"/);
      assert.deepEqual([(await runtime.resume(cut)).category, acts], ["completed", ["b"]]);
    });

    it("stops before any effect if the program does anything else", async () => {
      const source = 'await tools.act(load("input")); await tools.act("late");';
      await record(source);
      const [start, ...rest] = linesOf(journal).slice(0, 3);
      const forged = rechain([{ ...start, store: [["input", '"other"']] }, ...rest]);
      acts = [];
      const { category, cause } = await runtime.resume(scratch.write("forged", forged));
      assert.deepEqual([category, acts, scratch.read("forged")], ["host_failure", [], forged]);
      assert.match(cause, /did not do what its journal records/);
    });

    it("ignores a torn last line, wherever it is torn", async () => {
      const whole = fs.readFileSync(await crashedAfter(4), "utf8");
      const from = whole.lastIndexOf("\n", whole.length - 2);
      for (const length of [from, from + 2, whole.length - 2]) {
        acts = [];
        const torn = scratch.write(`torn-${length}`, whole.slice(0, length));
        assert.deepEqual([(await runtime.resume(torn)).category, acts], ["completed", ["b"]]);
        assert.equal((await replay(torn, { root: scratch.root })).result.category, "completed");
      }
    });

    it("refuses damage to any byte, and a line that is missing or moved", async () => {
      const whole = fs.readFileSync(await crashedAfter(4));
      const lines = whole.toString().split(/(?<=\n)/);
      const flipped = Array.from(whole, (byte, at) => whole.with(at, byte ^ 1));
      for (const damaged of [
        ...flipped,
        lines.toSpliced(1, 2).join(""),
        lines.toReversed().join(""),
      ]) {
        fs.writeFileSync(journal, damaged);
        const { code } = await runtime
          .resume(journal, { onDoubt: () => "again" })
          .catch((error) => error);
        assert.match(String(code), /invalid_request|unsupported_version/);
      }
      assert.deepEqual(acts, []);
    });

    it("has one writer at a time", async () => {
      const cut = await crashedAfter(3);
      const endings = await Promise.allSettled([runtime.resume(cut), runtime.resume(cut)]);
      assert.deepEqual(
        [endings[0].value.category, endings[1].reason.code, acts],
        ["completed", "unavailable", ["b"]],
      );
      const own = `${journal}-live`;
      const tools = { act: () => runtime.resume(own).catch(({ code }) => code) };
      assert.deepEqual(
        textsOf(await runtime.runRaw("text(await tools.act())", { journal: own, tools })),
        ["unavailable"],
      );
    });
  });

  describe("paused for approval", () => {
    const CODE = `const done = await Promise.all([tools.act("risky"), tools.slow(), tools.act("rash")]);
      await tools.act("after"); return done;`;
    const tools = { act, slow: () => sleep(100).then(() => act("slow")) };
    const pauseRisks = ({ input }) => (String(input).startsWith("r") ? "pause" : true);
    const pause = () => runtime.runCode(CODE, { journal, tools, approve: pauseRisks });

    it("waits for its other calls, and asks again at each resume", async () => {
      const waiting = [
        { callId: 1, name: "act", input: "risky" },
        { callId: 3, name: "act", input: "rash" },
      ];
      const first = await pause();
      assert.deepEqual([first.category, first.paused, acts], ["cancelled", waiting, ["slow"]]);
      const onlyFirst = (_call, { callId }) => callId === 1 || "pause";
      assert.deepEqual((await runtime.resume(journal, { tools, approve: onlyFirst })).paused, [
        waiting[1],
      ]);
      const { value, paused } = await runtime.resume(journal, { tools, approve: () => true });
      assert.deepEqual([value, paused], [["did risky;", "did slow;", "did rash;"], undefined]);
      assert.deepEqual(acts, ["slow", "risky", "rash", "after"]);
    });

    it("still waits after an `approve` that throws, and is not in doubt", async () => {
      await pause();
      const approve = () => Promise.reject(new Error("down"));
      await assert.rejects(runtime.resume(journal, { tools, approve }), /down/);
      await runtime.resume(journal, { tools, approve: () => true });
      assert.deepEqual(acts, ["slow", "risky", "rash", "after"]);
    });

    it("leaves a tool that had started in doubt when `approve` throws", async () => {
      const approve = ({ name }) => name === "slow" || sleep(10).then(() => assert.fail("down"));
      const hanging = { act, slow: () => new Promise(() => {}) };
      const code = "await Promise.all([tools.slow(), tools.act(1)])";
      await assert.rejects(runtime.runCode(code, { journal, tools: hanging, approve }), /down/);
      await assert.rejects(runtime.resume(journal, { tools, approve }), {
        message: /happened:\n {2}call 1: slow$/,
      });
    });

    class Money {
      currency = "USD";
      #cents;
      constructor(cents) {
        this.#cents = cents;
      }
      get cents() {
        return this.#cents;
      }
    }

    /** A payment whose schema fills in the balance, and then makes `change` of it. */
    function payment(change = (cents) => cents) {
      const account = { balance: 100 };
      const cents = z.number().default(() => account.balance);
      const inputSchema = z.object({ cents }).transform((input) => change(input.cents));
      return { account, tools: { pay: defineTool({ inputSchema, run: act }) } };
    }

    for (const [kind, change] of Object.entries({
      JSON: (cents) => ({ cents }),
      "what JSON lacks": (cents) => new Map([[BigInt(cents), new Date(cents)]]),
    })) {
      for (const method of ["runCode", "runRaw"]) {
        it(`runs the input that was shown, when that is ${kind}, under ${method}`, async () => {
          const { account, tools: paying } = payment(change);
          const asked = [];
          const ask = (answer) => ({
            tools: paying,
            approve: ({ input }) => (asked.push(input), answer),
          });
          const first = await runtime[method]("await tools.pay({})", { journal, ...ask("pause") });
          account.balance = 999_999;
          const second = await runtime.resume(journal, ask("pause"));
          await runtime.resume(journal, ask(true));
          const seen = [first.paused[0].input, second.paused[0].input, ...asked, ...acts];
          assert.deepEqual(seen, Array(6).fill(change(100)));
        });
      }
    }

    it("names and repeats a call in doubt with the input that it had", async () => {
      const { account, tools: paying } = payment();
      await record("await tools.pay({})", { tools: paying });
      assert.deepEqual(types(), ["start", "call", "checked", "result", "end"]);
      account.balance = 999_999;
      const onDoubt = ({ input }) => (acts.push(input), "again");
      await runtime.resume(cutAfter(journal, 3), { tools: paying, onDoubt });
      assert.deepEqual(acts, [100, 100, 100]);
    });

    it("runs an object of a class only if its schema gives the same again", async () => {
      const { account, tools: paying } = payment((cents) => new Money(cents));
      await runtime.runCode("await tools.pay({})", {
        journal,
        tools: paying,
        approve: () => "pause",
      });
      const options = {
        tools: { pay: { ...paying.pay, run: ({ cents }) => cents } },
        approve: () => true,
      };
      assert.equal((await runtime.resume(cutAfter(journal, 4), options)).value, 100);
      account.balance = 999_999;
      const { error } = await runtime.resume(journal, options);
      assert.match(error.message, /may differ .* was not called/);
    });

    it("keeps the rest of an input that has an object of a class", async () => {
      const { account, tools: paying } = payment((cents) => ({ cents, to: [new URL("a:b")] }));
      await runtime.runCode("tools.pay({})", { journal, tools: paying, approve: () => "pause" });
      account.balance = 999_999;
      await runtime.resume(journal, { tools: paying, approve: () => true });
      assert.deepEqual(acts, [{ cents: 100, to: [new URL("a:b")] }]);
    });

    it("runs no object whose state cannot be seen", async () => {
      class Hidden {
        currency = "USD";
        #cents;
        constructor(cents) {
          this.#cents = cents;
        }
        amount() {
          return this.#cents;
        }
      }
      const { tools: paying } = payment((cents) => new Hidden(cents));
      await runtime.runCode("tools.pay({})", { journal, tools: paying, approve: () => "pause" });
      const { error } = await runtime.resume(journal, { tools: paying, approve: () => true });
      assert.match(error.message, /may differ/);
    });

    it("can be declined in the end", async () => {
      await pause();
      const { error } = await runtime.resume(journal, { tools, approve: () => false });
      assert.deepEqual([error.message, acts], ["the call to tools.act was not approved", ["slow"]]);
    });

    it("cannot be resumed with nobody to ask", async () => {
      await pause();
      await assert.rejects(runtime.resume(journal, { tools }), { message: /without "approve"/ });
      assert.deepEqual(acts, ["slow"]);
    });

    it("is a mistake in a run with no journal", async () => {
      await assert.rejects(
        runtime.runCode("await tools.act()", { approve: () => "pause" }),
        TypeError,
      );
      assert.deepEqual(acts, []);
    });
  });
});
