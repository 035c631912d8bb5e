// One suite for all that gives a `Runner`: a runtime with either store, and a host on each transport.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime, defineTool } from "sealrun";
import { createCodeTool } from "sealrun/ai";
import { connect } from "sealrun/client";
import { postgresJournals } from "sealrun/postgres";
import { z } from "zod";
import { hostOn, TRANSPORTS } from "../support/hosts.js";
import { replay } from "../support/journals.js";
import { PASSWORD, usePostgres } from "../support/postgres.js";
import { textsOf, until } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const pause = () => "pause";
const agree = () => true;
const REFUNDS = "return [await tools.refund({ order: 1 }), await tools.refund({ order: 2 })]";

describe("a runner", () => {
  const scratch = useScratch();
  const postgres = usePostgres();
  before(() => (process.env.PGPASSWORD = PASSWORD));
  after(() => delete process.env.PGPASSWORD);

  const local = (settings) => (stack) => async () =>
    stack.use(createRuntime({ root: scratch.root, ...settings() }));
  const remote = (transport, flags) => async (stack) => {
    const { target, token, stop } = await hostOn(transport, scratch, flags());
    stack.defer(stop);
    return async () => stack.use(await connect(target, { token }));
  };
  const inDatabase = () => ["--journals", postgres().url];
  const PLACES = [
    ["in this process, with files", local(() => ({})), true],
    [
      "in this process, with PostgreSQL",
      local(() => ({ journals: postgresJournals(postgres().pool()) })),
    ],
    ["on a host that it starts, with files", remote(TRANSPORTS[0], () => []), true],
    ...TRANSPORTS.map((each) => [`over ${each.name}, with PostgreSQL`, remote(each, inDatabase)]),
  ];

  for (const [place, prepare, usesFiles] of PLACES) {
    describe(place, () => {
      const stack = new AsyncDisposableStack();
      /** The second stands for another process, which shares nothing but the journals. */
      let runner, other;
      let journal, refunds;
      const tools = {
        refund(input, context) {
          refunds.push({ ...input, key: context.idempotencyKey, tenant: context.tenant });
          return `refunded ${input.order}`;
        },
        fail() {
          throw new Error("no");
        },
      };
      const orders = () => refunds.map(({ order }) => order);

      before(async () => {
        const open = await prepare(stack);
        [runner, other] = [await open(), await open()];
      });
      after(() => stack.disposeAsync());
      beforeEach(() => {
        journal = usesFiles ? scratch.path(crypto.randomUUID()) : `chat/${crypto.randomUUID()}`;
        refunds = [];
      });

      it("takes a tenant, a store and lower limits, and gives the store back", async () => {
        const code = `store("n", load("n") + 1); return tools.refund({ order: 1 })`;
        const result = await runner.runCode(code, { tools, tenant: "ada", store: { n: 1, a: [] } });
        assert.deepEqual([result.value, result.store], ["refunded 1", { n: 2, a: [] }]);
        assert.equal(refunds[0].tenant, "ada");
        const limited = await runner.runCode(REFUNDS, { tools, limits: { toolCalls: 1 } });
        assert.equal(limited.error.name, "LimitError");
        const job = scratch.program("spin.mjs", "text(load('a')); for (;;);");
        const spun = await runner.run(job, { limits: { timeoutMs: 300 }, store: { a: "b" } });
        assert.deepEqual([spun.category, textsOf(spun)], ["timed_out", ["b"]]);
        await assert.rejects(runner.runCode("1", { limits: { timeout: 1 } }), {
          code: "invalid_settings",
        });
        await assert.rejects(runner.runCode("1", { tenant: 7 }), TypeError);
      });

      it("cannot raise a limit", async () => {
        const code = "const all = []; for (;;) all.push(new Array(1e6).fill(0.5))";
        const { error } = await runner.runCode(code, { limits: { memoryMb: 60_000 } });
        assert.match(error.message, /memory limit of 512 MB/);
      });

      it("counts calls by outcome, and says which were done if the code fails", async () => {
        const more = {
          ...tools,
          look: { annotations: { readOnlyHint: true }, run: () => 1 },
          soft: () => ({ isError: true }),
          typed: defineTool({ inputSchema: z.object({ n: z.number() }), run() {} }),
        };
        const code = `await tools.look({}); if (!(await tools.soft()).isError) return;
          await Promise.allSettled([tools.fail(), tools.typed({}), tools.refund({ order: 9 })]);
          await tools.refund({ order: 1 }); await tools.refund({ order: 2 }); null.x`;
        const approve = ({ input }) => input?.order !== 9;
        const { calls, done } = await runner.runCode(code, { tools: more, approve });
        assert.deepEqual(calls, {
          look: { returned: 1 },
          soft: { isError: 1 },
          fail: { threw: 1 },
          typed: { invalid: 1 },
          refund: { declined: 1, returned: 2 },
        });
        assert.deepEqual(done, { refund: [{ order: 1 }, { order: 2 }] });
        assert.equal((await runner.runCode(REFUNDS, { tools })).done, undefined);
      });

      it("streams the console while the code runs", async () => {
        const heard = [];
        const { logs, value } = await runner.runCode(
          `console.warn("first"); text("no line"); const seen = await tools.wait(); console.log(2); return seen`,
          { tools: { wait: () => until(() => heard.length) }, onLog: (line) => heard.push(line) },
        );
        assert.deepEqual([value, heard], [1, logs]);
        assert.deepEqual(logs[0], { level: "warn", text: "first" });
      });

      it("lets calls past openToolCalls wait their turn, in order", async () => {
        let [open, most] = [0, 0];
        const seen = [];
        async function slow(n) {
          most = Math.max(most, ++open);
          seen.push(n);
          await sleep(20);
          open--;
          return n;
        }
        const numbers = Array.from({ length: 20 }, (_, n) => n);
        const code = `return Promise.all([${numbers}].map((n) => tools.slow(n)))`;
        const options = { tools: { slow }, limits: { openToolCalls: 3 }, journal };
        assert.deepEqual((await runner.runCode(code, options)).value, numbers);
        assert.deepEqual([most, seen], [3, numbers]);
      });

      it("pauses, and goes on elsewhere with the same keys, store and counts", async () => {
        const code = `store("seen", load("seen") + 1); await tools.fail().catch(() => {});
          await tools.refund({ order: 0 }).catch(() => {}); ${REFUNDS}`;
        const keys = {};
        function approve({ input }, { idempotencyKey }) {
          keys[input?.order] = idempotencyKey;
          return input?.order === 2 ? "pause" : input?.order !== 0;
        }
        const options = { tools, approve, journal, tenant: "ada", store: { seen: 1 } };
        const first = await runner.runCode(code, options);
        assert.deepEqual(first.paused, [{ callId: 4, name: "refund", input: { order: 2 } }]);
        assert.deepEqual(
          [first.category, first.error.message],
          ["cancelled", "paused for approval"],
        );
        const again = await other.resume(journal, { tools, approve: pause });
        assert.deepEqual(again.paused, first.paused);
        const last = await runner.resume(journal, { tools, approve: agree, tenant: "ada" });
        assert.deepEqual([last.value, last.store], [["refunded 1", "refunded 2"], { seen: 2 }]);
        assert.deepEqual(last.calls, { fail: { threw: 1 }, refund: { declined: 1, returned: 2 } });
        assert.deepEqual(
          refunds,
          [1, 2].map((order) => ({ order, key: keys[order], tenant: "ada" })),
        );
        assert.equal(new Set(Object.values(keys)).size, 4);
        await runner.runCode(REFUNDS, { tools });
        assert.equal(new Set(refunds.map(({ key }) => key)).size, 4);
      });

      it("makes a paused call with the input that was shown, though its schema would give another", async () => {
        const inputSchema = z.object({
          id: z.string().default(() => crypto.randomUUID()),
          at: z.date().default(() => new Date()),
        });
        const made = {
          make: defineTool({ inputSchema, run: (input) => void refunds.push(input) }),
        };
        const { paused } = await runner.runCode("await tools.make({})", {
          tools: made,
          approve: pause,
          journal,
        });
        await other.resume(journal, { tools: made, approve: agree });
        assert.deepEqual(refunds, [paused[0].input]);
      });

      it("pauses and resumes a reference, and attests each part", async () => {
        const job = scratch.program("pay.mjs", "text(await tools.refund(load('input')))");
        const store = { input: { order: 5 } };
        const first = await runner.run(job, { tools, approve: pause, journal, store });
        assert.deepEqual([first.attestation.category, first.paused.length], ["cancelled", 1]);
        assert.equal(first.effects, undefined);
        const last = await other.resume(journal, { tools, approve: agree });
        assert.deepEqual([last.attestation.category, textsOf(last)], ["completed", ["refunded 5"]]);
        assert.deepEqual([orders(), last.calls], [[5], { refund: { returned: 1 } }]);
      });

      it("names a call that is in doubt, with its key, and repeats it only if told to", async () => {
        const controller = new AbortController();
        const cut = {
          refund(input, context) {
            if (tools.refund(input, context).endsWith("1")) return "first";
            controller.abort();
            return new Promise(() => {});
          },
        };
        await runner.runCode(REFUNDS, { tools: cut, journal, signal: controller.signal });
        await assert.rejects(other.resume(journal, { tools }), {
          code: "outcome_unknown",
          message: /call 2: refund$/,
        });
        const onDoubt = (_call, { idempotencyKey }) => ({ result: idempotencyKey });
        const { value, calls } = await other.resume(journal, { tools, onDoubt });
        assert.deepEqual(
          [value, orders()],
          [
            ["first", refunds[1].key],
            [1, 2],
          ],
        );
        assert.deepEqual(calls, { refund: { returned: 2 } });
      });

      it("retries a failed call with its key, unless the run has gone on since", async () => {
        let isDown = true;
        const flaky = {
          ...tools,
          refund(input, context) {
            const result = tools.refund(input, context);
            if (input.order === 2 && isDown) throw new Error("503");
            return result;
          },
        };
        const code = `await tools.fail().catch(() => {}); ${REFUNDS}`;
        await runner.runCode(code, { tools: flaky, journal });
        const resume = (retry) => other.resume(journal, { tools: flaky, retry });
        await assert.rejects(resume(), { code: "invalid_request", message: /retry call 3$/ });
        await assert.rejects(resume([1]), { message: /has made calls since it failed/ });
        await assert.rejects(resume([2]), { message: /no call 2 that failed/ });
        await assert.rejects(resume(3), TypeError);
        assert.equal((await resume([3])).error.message, "503");
        isDown = false;
        assert.deepEqual((await resume([3])).value, ["refunded 1", "refunded 2"]);
        assert.deepEqual(orders(), [1, 2, 2, 2]);
        assert.equal(new Set(refunds.map(({ key }) => key)).size, 2);
        await assert.rejects(resume([3]), { message: /ended as completed/ });
      });

      it("goes on with a fixed program, and with no other", async () => {
        const job = (name, first, rest) =>
          scratch.programOf(
            { [`${name}.mjs`]: `await tools.refund({ order: ${first} }); ${rest}` },
            { grants: { tools: name === "bug" ? ["refund"] : ["fail", "refund"] } },
          );
        const rest = "await tools.fail().catch(() => {}); text(await tools.refund({ order: 2 }))";
        await runner.run(job("bug", 1, "null.x"), { tools, journal });
        const resume = (program) => other.resume(journal, { tools, program });
        assert.equal((await resume(job("other", 9, rest))).category, "host_failure");
        const fixed = job("fixed", 1, rest);
        const changed = { ...fixed, files: [{ ...fixed.files[0], sha256: "0".repeat(64) }] };
        assert.equal((await resume(changed)).category, "digest_mismatch");
        await assert.rejects(resume("{}"), { code: "invalid_request" });
        assert.deepEqual(orders(), [1]);
        assert.deepEqual([textsOf(await resume(fixed)), orders()], [["refunded 2"], [1, 2]]);
      });

      it("goes on after a limit, which only the resume's own option raises", async () => {
        await runner.runCode(REFUNDS, { tools, journal, limits: { toolCalls: 1 } });
        assert.equal((await other.resume(journal, { tools })).category, "limit_exceeded");
        const { value } = await other.resume(journal, { tools, limits: { toolCalls: 2 } });
        assert.deepEqual([value.length, orders()], [2, [1, 2]]);
      });

      it("has a call in doubt after a timeout", async () => {
        const hanging = { refund: () => new Promise(() => {}) };
        await runner.runCode(REFUNDS, { tools: hanging, journal, limits: { timeoutMs: 500 } });
        await assert.rejects(other.resume(journal, { tools }), { code: "outcome_unknown" });
        const options = { onDoubt: () => ({ result: "found" }), limits: { timeoutMs: 20_000 } };
        const { value } = await other.resume(journal, { tools, ...options });
        assert.deepEqual([value, orders()], [["found", "refunded 2"], [2]]);
      });

      it("lets one of two resumes go on", async () => {
        await runner.runCode(REFUNDS, { tools, approve: pause, journal });
        const both = [runner, other].map((each) => each.resume(journal, { tools, approve: agree }));
        const outcomes = await Promise.all(
          both.map((each) =>
            each.then(
              ({ category }) => category,
              ({ code }) => code,
            ),
          ),
        );
        assert.match(
          outcomes.toSorted((a, b) => a.localeCompare(b)).join(),
          /^completed,(unavailable|invalid_request)$/,
        );
        assert.deepEqual(orders(), [1, 2]);
      });

      it("refuses to resume a run that is still going, whatever onDoubt would say", async () => {
        const resuming = () =>
          other.resume(journal, { tools, onDoubt: () => "again" }).catch(({ code }) => code);
        const { value } = await runner.runCode("return tools.resuming()", {
          tools: { resuming },
          journal,
        });
        assert.equal(value, "unavailable");
      });

      it("refuses a name that is taken or unknown, another tenant's run, and a resume with no approve", async () => {
        const missing = {
          code: "invalid_settings",
          message: /no such file|there is no journal chat/,
        };
        await assert.rejects(runner.resume(journal), missing);
        await runner.runCode(REFUNDS, { tools, approve: pause, journal, tenant: "ada" });
        const taken = {
          code: "invalid_settings",
          message: RegExp(`journal ${journal} already exists`),
        };
        await assert.rejects(other.runCode(REFUNDS, { tools, journal }), taken);
        await assert.rejects(other.run(scratch.program("a.mjs", "1"), { journal }), taken);
        await assert.rejects(other.resume(journal, { tools, approve: agree, tenant: "bob" }), {
          code: "invalid_request",
          message: /another tenant/,
        });
        await assert.rejects(other.resume(journal, { tools }), { message: /without "approve"/ });
        assert.deepEqual(refunds, []);
        assert.equal(
          (await other.resume(journal, { tools, approve: agree })).category,
          "completed",
        );
      });

      it("holds the code's timers while a call waits, so that a retry on a timeout pays once", async () => {
        const code = `const after = (ms) => new Promise((resolve) => setTimeout(resolve, ms, "late"));
          const began = [Date.now(), performance.now()];
          const deadline = after(500);
          const first = await Promise.race([tools.refund({ order: 1 }), deadline]);
          const second = await Promise.race([tools.refund({ order: 2 }), deadline]);
          const took = [Date.now() - began[0], performance.now() - began[1]];
          return [first, second, took[0] > 600, took[1] < took[0] - 600, await deadline]`;
        const slow = { refund: (...args) => sleep(20, tools.refund(...args)) };
        await runner.runCode(code, { tools: slow, approve: pause, journal });
        await sleep(650);
        const { value } = await other.resume(journal, { tools: slow, approve: agree });
        assert.deepEqual(value, ["refunded 1", "refunded 2", true, true, "late"]);
        if (usesFiles) assert.deepEqual((await replay(journal)).result.value, value);
      });

      it("gives an aborted run its store back, and resumes nothing for an aborted signal", async () => {
        const signal = AbortSignal.abort();
        const { category, store } = await runner.runCode("1", { signal, store: { a: [1] } });
        assert.deepEqual([category, store], ["cancelled", { a: [1] }]);
        await runner.runCode(REFUNDS, { tools, approve: pause, journal });
        await assert.rejects(other.resume(journal, { tools, approve: agree, signal }), {
          name: "AbortError",
        });
        assert.deepEqual(refunds, []);
      });

      it("serves a code tool of the AI SDK", async () => {
        const toolFor = (runtime, approve) =>
          createCodeTool({ tools, runtime, approve, tenant: "ada", journal: () => journal });
        const call = { toolCallId: "c", messages: [] };
        const { paused } = await toolFor(runner, pause).execute({ code: REFUNDS }, call);
        assert.deepEqual(paused, [{ callId: 1, name: "refund", input: { order: 1 } }]);
        const { value } = await toolFor(other, agree).resume(journal);
        assert.deepEqual(
          [value, orders()],
          [
            ["refunded 1", "refunded 2"],
            [1, 2],
          ],
        );
      });

      it("searches tools", () => {
        assert.deepEqual(runner.searchTools("refunds", { tools }).names, ["refund"]);
      });
    });
  }
});
