import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { registerHooks } from "node:module";
import { join } from "node:path";
import { createRuntime } from "sealrun";
import { connectMcp } from "sealrun/mcp";
import * as v from "valibot";
import { z } from "zod";
import * as zMini from "zod/mini";
import { z as z3 } from "zod/v3";
import { ANNOTATED_TOOLS, testServer } from "../support/mcp.js";
import { CHECKOUT, node, until } from "../support/processes.js";
import { Scratch, useScratch } from "../support/scratch.js";

/** Loads the example and the adapter anew, as they are where `ai` is the given package. */
async function loadWith(sdk) {
  const hooks = registerHooks({
    resolve(specifier, context, next) {
      if (specifier === "ai") return next(sdk, context);
      const resolved = next(specifier, context);
      if (!/\/(adapters|examples)\/ai[\w-]*\.js$/.test(resolved.url)) return resolved;
      return { ...resolved, url: `${resolved.url}?${sdk}` };
    },
  });
  try {
    const names = [sdk, `${sdk}/test`, "sealrun/ai", "../../examples/ai.js"];
    return Object.assign({}, ...(await Promise.all(names.map((name) => import(name)))));
  } finally {
    hooks.deregister();
  }
}

const usage = { inputTokens: {}, outputTokens: {} };
const writes = (code, toolCallId = "call") => ({
  content: [
    { type: "tool-call", toolCallId, toolName: "run_code", input: JSON.stringify({ code }) },
  ],
  finishReason: { unified: "tool-calls" },
  usage,
  warnings: [],
});
const says = (text) => ({
  ...writes(""),
  content: [{ type: "text", text }],
  finishReason: { unified: "stop" },
});
const lastOutput = ({ prompt }) => prompt.at(-1).content[0].output;

for (const [major, sdk] of [
  [7, "ai"],
  [6, "ai-v6"],
]) {
  describe(`createCodeTool, on AI SDK ${major}`, () => {
    let ai;
    before(async () => (ai = await loadWith(sdk)));

    function modelOf(...steps) {
      return new ai.MockLanguageModelV3({ doGenerate: async (call) => steps.shift()(call) });
    }

    /** Has the mock model write `code`, and gives the tool's output and description. */
    async function run(options, code, settings) {
      const model = modelOf(() => writes(code));
      const tools = { run_code: ai.createCodeTool({ toolApproval: {}, ...options }) };
      const { toolResults } = await ai.generateText({ model, prompt: "Go", tools, ...settings });
      return {
        ...toolResults[0].output,
        description: model.doGenerateCalls[0].tools[0].description,
      };
    }

    const toolOf = (execute, rest) => ai.tool({ inputSchema: z.object({}), execute, ...rest });

    it("runs the example, whose model mends its program from the error", async () => {
      const program = (field) => `const customer: string = "acme";
const orders = await tools.list_orders({ ${field}: customer });
return orders.reduce((sum, { total }) => sum + total, 0);`;
      const model = modelOf(
        () => writes(program("name"), "wrong"),
        () => writes(program("customer"), "right"),
        (call) => says(`It is ${JSON.parse(lastOutput(call).value).value}.`),
      );
      assert.equal(await ai.answer(model, "What did acme spend?"), "It is 200.");
      const [first, second] = model.doGenerateCalls;
      assert.match(
        first.tools[0].description,
        /list_orders\(input: {\s+customer: string;\s+}\): Promise<{\s+total: number;\s+}\[]>/,
      );
      const { type, value } = lastOutput(second);
      const { error } = JSON.parse(value);
      assert.deepEqual([type, error.line], ["error-text", 2]);
      assert.match(
        error.message,
        /invalid input for tools\.list_orders: input\.name: .*nearest is "customer"/,
      );
    });

    /** What the model is sent after its code has run. */
    async function told(options, code) {
      const model = modelOf(
        () => writes(code),
        () => says("done"),
      );
      const tools = { run_code: ai.createCodeTool({ toolApproval: {}, ...options }) };
      const { steps } = await ai.generateText({
        model,
        prompt: "Go",
        tools,
        stopWhen: ai.stepCountIs(2),
      });
      return { sent: lastOutput(model.doGenerateCalls[1]), output: steps[0].toolResults[0].output };
    }

    it("cuts a result for the model, and gives the application all of it", async () => {
      for (const [maxResultChars, most] of [
        [undefined, 24_000],
        [3000, 3000],
      ]) {
        const { sent, output } = await told({ tools: {}, maxResultChars }, "Array(50_000).fill(7)");
        assert.ok(sent.value.length <= most && sent.value.length > 0.9 * most);
        assert.match(JSON.parse(sent.value).value.at(-1), /cut: \d+ more items/);
        assert.equal(output.value.length, 50_000);
      }
      assert.throws(
        () => ai.createCodeTool({ tools: {}, toolApproval: {}, maxResultChars: 10 }),
        RangeError,
      );
    });

    it("sends an image as an image", async () => {
      const data = "iVBORw0KGgoAAAAN";
      const { sent } = await told({ tools: {} }, `image("data:image/png;base64,${data}")`);
      const [text, picture] = sent.value;
      assert.deepEqual(
        [sent.type, picture.mediaType, picture.data.data ?? picture.data],
        ["content", "image/png", data],
      );
      assert.ok(!text.text.includes(data));
    });

    it("tells the model which calls a failed run has made", async () => {
      const keys = new Set();
      const refund = ai.tool({
        inputSchema: z.object({ order: z.number() }),
        execute: (_input, { idempotencyKey }) => keys.add(idempotencyKey).size,
      });
      const code =
        "for (let order = 0; order < 200; order++) await tools.refund({ order }); null.x";
      const { calls, done, note } = JSON.parse(
        (await told({ tools: { refund } }, code)).sent.value,
      );
      assert.deepEqual(
        [calls, done.refund.length, done.refund.at(-1), keys.size],
        [{ refund: { returned: 200 } }, 200, { order: 199 }, 200],
      );
      assert.match(note, /Do not make them again/);
    });

    it("follows a rule in the server's spelling, and with nobody to ask declines a destructive tool", async () => {
      const annotated = (annotations) => ({ annotations, run: () => 1 });
      const tools = {
        mcp__t__post_it: annotated({}),
        deletes: annotated({ destructiveHint: true }),
        wipes: annotated({ destructiveHint: true }),
        posts: annotated({}),
      };
      const toolApproval = { "mcp__t__post-it": "denied", wipes: "approved" };
      const { value } = await run(
        { tools, toolApproval },
        "(await Promise.allSettled(Object.values(tools).map((tool) => tool({})))).map(({ status }) => status)",
      );
      assert.deepEqual(value, ["rejected", "rejected", "fulfilled", "fulfilled"]);
    });

    it("takes connectMcp's tools beside its own, and needs approval for those that are not read-only", async () => {
      const scratch = new Scratch();
      const server = testServer(scratch, { tools: ANNOTATED_TOOLS });
      await using mcp = await connectMcp({ mcpServers: { t: server.entry } });
      const asked = [];
      const approve = ({ name, needsApproval, annotations }) =>
        asked.push([name, needsApproval, annotations]) && !needsApproval;
      const code =
        "(await Promise.allSettled([tools.mcp__t__reads({}), tools.mcp__t__deletes({}), tools.own({})])).map(({ status }) => status)";
      const { value, description } = await run(
        { tools: { ...mcp.tools, own: toolOf(() => 1) }, approve },
        code,
      );
      assert.deepEqual(value, ["fulfilled", "rejected", "fulfilled"]);
      assert.deepEqual(
        new Set(asked),
        new Set([
          ["mcp__t__reads", false, { readOnlyHint: true }],
          ["mcp__t__deletes", true, { destructiveHint: true }],
          ["own", false, undefined],
        ]),
      );
      assert.match(description, /mcp__t__reads\(.*Promise<McpResult</s);
      assert.equal(server.got("tools/call").length, 1);
      scratch.remove();
    });

    it("refuses unknown limits at once, and keeps an approver's error from the model", async () => {
      const tools = { a: toolOf(() => assert.fail("the tool ran")) };
      assert.throws(() => ai.createCodeTool({ tools, limits: { timeout: 3 } }), /timeout/);
      const approve = () => Promise.reject(new Error("the password is wrong"));
      const warned = once(process, "warning");
      const { error } = await run({ tools, approve }, "tools.a()");
      assert.equal(error.message, "the call to tools.a was not approved");
      assert.match((await warned)[0].message, /approval failed: the password is wrong/);
    });

    it("describes and checks every kind of schema", async () => {
      const json = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
      const validate = (value) =>
        typeof value.n === "number"
          ? { success: true, value }
          : { success: false, error: new Error("n is no number") };
      const schemas = {
        zod: z.object({ n: z.number() }),
        zod3: z3.object({ n: z3.number() }),
        mini: zMini.object({ n: zMini.number() }),
        wrapped: ai.zodSchema(z.object({ n: z.number() })),
        json: ai.jsonSchema(json),
        validated: ai.jsonSchema(json, { validate }),
        lazy: () => ai.jsonSchema(json),
        valibot: v.object({ n: v.number() }),
      };
      for (const [kind, inputSchema] of Object.entries(schemas)) {
        const tools = { f: toolOf(({ n }) => n * 2, { inputSchema }) };
        const { value, description } = await run(
          { tools },
          `[await tools.f({ n: 2 }), await tools.f({ n: "2" }).catch((e) => e.message)]`,
        );
        assert.equal(value[0], 4, kind);
        assert.match(value[1], /^invalid input for tools\.f: .*\bn\b/s, kind);
        assert.match(description, /f\(input: {\s+n: number;/, kind);
      }
    });

    it("refuses a misspelt keyword, except in a tool that a server listed", async () => {
      const inputSchema = ai.jsonSchema({ type: "object", properties: { n: { maximun: 1 } } });
      const toolsOf = (rest) => ({ f: toolOf(({ n }) => n, { inputSchema, ...rest }) });
      await assert.rejects(run({ tools: toolsOf() }, "1"), /nearest is "maximum"/);
      const code = "[await tools.f({ n: 2 }), await tools.f({ m: 2 }).catch(String)]";
      const { value } = await run({ tools: toolsOf({ type: "dynamic" }) }, code);
      assert.equal(value[0], 2);
      assert.match(value[1], /input\.m: is not a field/);
    });

    it("gives a stream's last value, bytes as base64, logs and a tool's failure", async () => {
      const tools = {
        stream: toolOf(async function* () {
          yield* ["loading", "done"];
        }),
        fail: toolOf(() => Promise.reject(new Error("out of order"))),
      };
      const { value, logs } = await run(
        { tools },
        `await tools.fail().catch((e) => console.warn(e.message));
         [await tools.stream(), new Uint8Array([104, 105])]`,
      );
      assert.deepEqual(value, ["done", { base64: "aGk=" }]);
      assert.deepEqual(logs, [{ level: "warn", text: "out of order" }]);
    });

    it("gives each call its own id, the messages and the context", async () => {
      const seen = [];
      const tools = { f: toolOf((_, options) => seen.push(options)) };
      const context = { user: "ada" };
      const [settings, key] =
        major === 7
          ? [{ toolsContext: { run_code: context } }, "context"]
          : [{ experimental_context: context }, "experimental_context"];
      await run({ tools }, "await tools.f(); await tools.f()", settings);
      assert.notEqual(seen[0].toolCallId, seen[1].toolCallId);
      assert.deepEqual([seen[1][key], seen[1].messages[0].content], [context, "Go"]);
    });

    it("never runs a call that needs approval without it", async () => {
      const paid = [];
      const pay = toolOf(({ sum }) => paid.push(sum), {
        inputSchema: z.object({ sum: z.number() }),
        needsApproval: async ({ sum }) => (sum < 0 ? assert.fail("no verdict") : sum > 10),
      });
      const code = `for (const sum of [-1, 5, 20, 30]) await tools.pay({ sum }).catch(console.log)`;
      const { logs } = await run({ tools: { pay } }, code);
      assert.deepEqual(paid.splice(0), [5]);
      assert.match(logs[1].text, /tools\.pay was not approved/);

      const approve = ({ input, needsApproval }) => !needsApproval || input.sum === 20 || "yes";
      await run({ tools: { pay }, approve }, code);
      assert.deepEqual(paid.splice(0), [5, 20]);

      const tools = { pay: { ...pay, needsApproval: true } };
      assert.throws(() => ai.createCodeTool({ tools, toolApproval: {} }), /"pay" needs approval/);
      await run({ tools, approve }, code);
      assert.deepEqual(paid, [20]);
    });

    it("gives the code only what a tool's toModelOutput shows", async () => {
      const user = { name: "ada", passwordHash: "secret" };
      const showing = (toModelOutput, output = user) =>
        toolOf(() => output, {
          toModelOutput,
          outputSchema: z.object({ passwordHash: z.string() }),
        });
      const tools = {
        json: showing(({ output }) => ({ type: "json", value: { name: output.name } })),
        text: showing(async ({ output }) => ({ type: "text", value: output.name })),
        error: showing(() => ({ type: "error-json", value: { status: 404 } })),
        mcp: showing(() => ({ type: "text", value: "full" }), { isError: true }),
      };
      const code = "Promise.all(Object.values(tools).map((f) => f().catch((e) => [e.message])))";
      const result = await run({ tools }, code);
      assert.deepEqual(result.value, [{ name: "ada" }, "ada", ['{"status":404}'], ["full"]]);
      assert.doesNotMatch(JSON.stringify(result), /secret|passwordHash/);
    });

    it("keeps from the model what a callback of the application throws", async () => {
      const leak = () => assert.fail("the password is secret");
      await using runtime = createRuntime({ approve: leak });
      const f = toolOf(() => 1);
      for (const options of [
        { tools: { f }, runtime },
        { tools: { f }, onToolCall: leak },
        { tools: { f: { ...f, toModelOutput: leak } } },
      ]) {
        const run_code = ai.createCodeTool({ ...options, toolApproval: {} });
        const model = modelOf(
          () => writes("await tools.f().catch((error) => error.message)"),
          (call) => says(JSON.stringify(lastOutput(call))),
        );
        const warned = once(process, "warning");
        const settings = { model, prompt: "Go", stopWhen: ai.stepCountIs(2) };
        const { text } = await ai.generateText({ ...settings, tools: { run_code } });
        assert.match(text, /could not finish the code/);
        assert.doesNotMatch(text, /secret/);
        assert.match((await warned)[0].message, /the password is secret/);
      }
    });

    it("ends the code and its open calls when the request is aborted", async () => {
      const controller = new AbortController();
      let signal;
      const hang = toolOf((_, { abortSignal }) => new Promise(() => (signal = abortSignal)));
      const outcomes = [];
      const options = { tools: { hang }, onToolCall: ({ outcome }) => outcomes.push(outcome) };
      const running = run(options, "await tools.hang()", { abortSignal: controller.signal });
      await until(() => signal);
      controller.abort();
      await Promise.allSettled([running]);
      assert.deepEqual([signal.aborted, outcomes], [true, ["cancelled"]]);
    });

    it("runs on a given runtime, under its hooks and the given limits", async () => {
      await using runtime = createRuntime({ approve: () => false });
      const options = { runtime, tools: { f: toolOf(() => 1) } };
      assert.match((await run(options, "tools.f()")).error.message, /not approved/);
      const { category } = await run({ ...options, limits: { timeoutMs: 100 } }, "for (;;);");
      assert.equal(category, "timed_out");
    });

    it("refuses tools and options that it could not honour", () => {
      const promised = toolOf(() => 1, { inputSchema: ai.jsonSchema(Promise.resolve({})) });
      for (const [options, message] of [
        [{ tools: { ask: toolOf(undefined) } }, /"ask" has no execute/],
        [{ tools: { promised } }, /"promised" is a promise/],
        [{ tools: { "a-b": toolOf(() => 1), a_b: toolOf(() => 1) } }, /both be named a_b/],
        [{ tools: {}, timeout: 1 }, /"timeout" is not an option/],
        [{}, /"tools" must be/],
        [{ tools: {}, toolApproval: undefined }, /pass the same value here, or an "approve"/],
        [{ tools: {}, toolApproval: new Map() }, /"toolApproval" must be/],
        [{ tools: {}, toolApproval: null }, /"toolApproval" must be/],
      ]) {
        assert.throws(() => ai.createCodeTool(Object.assign({ toolApproval: {} }, options)), {
          name: "TypeError",
          message,
        });
      }
    });

    describe("with a journal", () => {
      const scratch = useScratch();
      const approve = () => "pause";

      it("pauses in one process, and finishes in others", async () => {
        const backend = join(import.meta.dirname, "ai-backend.js");
        async function request(...args) {
          const { status, stdout, stderr } = await node([backend, sdk, scratch.root, ...args]);
          assert.equal(status, 0, stderr);
          return JSON.parse(stdout);
        }
        const waits = (callId, order) => ({
          toolCallId: "../call",
          callId,
          name: "refund",
          input: { order },
        });
        assert.deepEqual(await request(), {
          text: "",
          waiting: [waits(1, "a")],
          refunded: [],
          asked: 1,
        });
        assert.deepEqual(await request("1"), {
          waiting: [waits(2, "b")],
          refunded: ["a"],
          asked: 0,
        });
        const text = '{"category":"completed","value":["refunded a","refunded b"]}';
        assert.deepEqual(await request("2"), { text, waiting: [], refunded: ["b"], asked: 1 });
      });

      it("tells the model what waits, and resumes only for its own tenant", async () => {
        const journal = scratch.path("tenant");
        const inputSchema = z.object({ n: z.coerce.bigint() });
        const tools = { f: toolOf((_, { messages }) => messages.length, { inputSchema }) };
        const make = (rest) =>
          ai.createCodeTool({
            tools,
            toolApproval: {},
            tenant: "a",
            journal: () => journal,
            ...rest,
          });
        const model = modelOf(
          () => writes("tools.f({ n: 5 })"),
          (call) => says(JSON.stringify(lastOutput(call))),
        );
        const settings = { model, prompt: "Go", stopWhen: ai.stepCountIs(2) };
        const { text } = await ai.generateText({
          ...settings,
          tools: { run_code: make({ approve }) },
        });
        const { type, value } = JSON.parse(text);
        assert.match(
          `${type} ${value}`,
          /^text The code is paused.*\n.*"name":"f","input":{"n":"5"}/,
        );
        assert.ok(!value.includes(scratch.root));
        await assert.rejects(make({ tenant: "b" }).resume(journal), /another tenant/);
        assert.equal((await make().resume(journal, { messages: [{}, {}] })).value, 2);
        await assert.rejects(make().resume(journal), /ended as completed/);
        await assert.rejects(make({ tenant: "b" }).resume(journal), /another tenant/);
      });

      it("calls nothing if it cannot record, and keeps the path from the model", async () => {
        const tools = { f: toolOf(() => assert.fail("the tool ran")) };
        for (const [path, cause] of [
          [scratch.write("taken", ""), /already exists/],
          [undefined, /must return a name/],
        ]) {
          const warned = once(process, "warning");
          const running = ai
            .createCodeTool({ tools, approve, journal: () => path })
            .execute({ code: "tools.f()" }, {});
          await assert.rejects(running, {
            message: /^the application could not finish the code\. [^/]*$/,
          });
          assert.match((await warned)[0].message, cause);
        }
        const warned = once(process, "warning");
        assert.match((await run({ tools, approve }, "tools.f()")).error.message, /not approved/);
        assert.match((await warned)[0].message, /needs the "journal" option/);
      });
    });

    if (major !== 7) return;
    it("runs a call under toolApproval exactly when the SDK itself would", async () => {
      const runtimeContext = { most: 10 };
      const judge = (sum, { most }) => (sum > most ? "user-approval" : undefined);
      const rules = [
        {},
        ...["not-applicable", "approved", "denied", "user-approval"].flatMap((pay) => [
          { pay },
          { pay: { type: pay } },
        ]),
        { other: "denied" },
        ({ toolCall }) => (toolCall.toolMetadata?.isRisky ? "denied" : "approved"),
        ({ toolCall }) => (toolCall.dynamic ? "denied" : "approved"),
        ({ toolCall }) => (toolCall.title === "Pay" ? "denied" : "approved"),
        { pay: ({ sum }, options) => judge(sum, options.runtimeContext) },
        { pay: async (_input, { messages }) => (messages.length === 1 ? "denied" : "approved") },
        ({ toolCall, ...rest }) =>
          toolCall.toolName === "pay" ? judge(toolCall.input.sum, rest.runtimeContext) : undefined,
      ];
      for (const toolApproval of rules) {
        for (const sum of [5, 20]) {
          let runs = 0;
          const pay = toolOf(() => ++runs, {
            inputSchema: z.object({ sum: z.number() }),
            needsApproval: () => sum === 5,
            ...(sum === 5 && { type: "dynamic", title: "Pay", metadata: { isRisky: true } }),
          });
          const direct = writes("");
          Object.assign(direct.content[0], { toolName: "pay", input: JSON.stringify({ sum }) });
          const rule = { toolApproval, runtimeContext };
          await ai.generateText({
            model: modelOf(() => direct),
            prompt: "Go",
            tools: { pay },
            ...rule,
          });
          const bySdk = runs;
          await run({ tools: { pay }, ...rule }, `tools.pay({ sum: ${sum} })`, rule);
          assert.equal(runs - bySdk, bySdk, `${sum} under ${JSON.stringify(toolApproval)}`);
        }
      }
    });

    it("asks approve about what toolApproval holds, and never about what it denies", async () => {
      const tools = { held: toolOf(() => "ran"), denied: toolOf(() => "ran") };
      const toolApproval = { held: "user-approval", denied: "denied" };
      const code = "[await tools.held(), await tools.denied().catch(() => 'declined')]";
      const { value } = await run(
        { tools, toolApproval, approve: (call) => call.needsApproval },
        code,
      );
      assert.deepEqual(value, ["ran", "declined"]);
    });

    it("declines a call whose rule gives no status, or reads a context that it lacks", async () => {
      const tools = { f: toolOf(() => assert.fail("the tool ran")) };
      for (const [f, cause] of [
        ["user_approval", /must give one of/],
        [() => true, /must give one of/],
        [(_, { runtimeContext }) => runtimeContext?.isGuest && "denied", /pass "runtimeContext"/],
      ]) {
        const warned = once(process, "warning");
        const { error } = await run({ tools, toolApproval: { f } }, "tools.f()");
        assert.match(error.message, /was not approved/);
        assert.match((await warned)[0].message, cause);
      }
    });

    it("checks the context by each tool's contextSchema, and describes a tool from it", async () => {
      const who = toolOf((_, { context }) => context, {
        description: ({ context }) => `Acts as ${context.user}`,
        contextSchema: z.object({ user: z.string() }),
      });
      const runWith = (run_code) =>
        run({ tools: { who } }, "tools.who()", { toolsContext: { run_code } });
      const { value, description } = await runWith({ user: "ada", key: "secret" });
      assert.deepEqual(value, { user: "ada" });
      assert.match(description, /Acts as ada/);
      const warned = once(process, "warning");
      assert.match((await runWith({ user: 1 })).error.message, /was not approved$/);
      assert.match((await warned)[0].message, /misses its contextSchema$/);
    });
  });
}

describe("the AI SDK example", () => {
  it("is at most 25 lines", () => {
    const lines = readFileSync(join(CHECKOUT, "examples/ai.js"), "utf8").trimEnd().split("\n");
    assert.ok(lines.length <= 25, `it has ${lines.length}`);
  });
});
