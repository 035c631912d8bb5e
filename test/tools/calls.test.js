import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime, defineTool } from "sealrun";
import { z } from "zod";
import { useScratch } from "../support/scratch.js";

describe("a tool with a schema", () => {
  const JSON_SCHEMA = {
    type: "object",
    properties: { customer: { type: "string" }, page: { type: "integer" } },
    required: ["customer"],
  };
  const ZOD = z.object({ customer: z.string(), page: z.int().default(1) });
  let runtime;
  before(() => (runtime = createRuntime()));
  after(() => runtime.close());

  for (const [kind, inputSchema, parsed] of [
    ["JSON Schema", JSON_SCHEMA, { customer: "a" }],
    [
      "draft 7",
      { $schema: "http://json-schema.org/draft-07/schema#", ...JSON_SCHEMA },
      { customer: "a" },
    ],
    ["zod", ZOD, { customer: "a", page: 1 }],
  ]) {
    it(`never gets input that misses its ${kind}`, async () => {
      const seen = [];
      const plain = { inputSchema, run: (input) => void seen.push(input) };
      for (const [input, field] of [
        ["{ customer: 'a', page: 1.5 }", "page"],
        ["", "customer"],
      ]) {
        const message = new RegExp(`^invalid input for tools.list: input.${field}: `);
        const source = `await tools.list(${input})`;
        assert.match(
          (await runtime.runCode(source, { tools: { list: plain } })).error.message,
          message,
        );
        assert.match(
          (await runtime.runRaw(source, { tools: { list: defineTool(plain) } })).error,
          message,
        );
      }
      assert.deepEqual(seen, []);
      await runtime.runCode("tools.list({ customer: 'a' })", {
        tools: { list: defineTool(plain) },
      });
      await runtime.runRaw("await tools.list(7)", { tools: { list: plain } });
      assert.deepEqual(seen, [parsed, 7]);
    });
  }

  it("is refused if its schema is not one", async () => {
    const run = () => assert.fail("the tool ran");
    for (const inputSchema of [{ type: z.string() }, { id: { type: "string" } }, () => ZOD]) {
      assert.throws(() => defineTool({ inputSchema, run }), /must be a Standard Schema/);
      const { error } = await runtime.runCode("tools.f({})", {
        tools: { f: { inputSchema, run } },
      });
      assert.match(error.message, /neither a Standard Schema nor a JSON Schema/);
    }
  });

  it("never runs if its schema has a value where a schema belongs", async () => {
    const f = { inputSchema: { properties: { id: "string" } }, run: () => assert.fail("it ran") };
    const { error } = await runtime.runCode("tools.f({ id: 1 })", { tools: { f } });
    assert.match(error.message, /"input.properties.id" must be a schema/);
  });

  it("keeps to draft 2020-12 when only its data looks like an older tuple", async () => {
    const inputSchema = {
      type: "array",
      prefixItems: [{ type: "string" }],
      examples: [{ items: [{}] }],
    };
    const f = { inputSchema, run: () => assert.fail("it ran") };
    const { error } = await runtime.runCode("tools.f([1])", { tools: { f } });
    assert.match(error.message, /input.0: must be string/);
  });

  it("takes a price in cents, in a tuple of draft 2019-09", async () => {
    const $schema = "https://json-schema.org/draft/2019-09/schema";
    const inputSchema = { $schema, items: [{ multipleOf: 0.01 }] };
    const code = "Promise.all([19.99, 19.995].map((n) => tools.f([n]).catch(() => 'refused')))";
    const { value } = await runtime.runCode(code, {
      tools: { f: { inputSchema, run: () => "ran" } },
    });
    assert.deepEqual(value, ["ran", "refused"]);
  });

  it("is described in part if JSON Schema lacks one of its types", () => {
    const inputSchema = z.object({ id: z.string(), day: z.coerce.date() });
    assert.match(
      runtime.describeTools({ f: { inputSchema, run() {} } }),
      /id: string;\s+day: unknown/,
    );
  });

  it("is described to a model", () => {
    const tools = {
      "list-orders": defineTool({
        description: "A customer's orders",
        inputSchema: ZOD,
        outputSchema: z.array(z.number()),
        run: () => [],
      }),
      ping: () => {},
    };
    const declared = runtime.describeTools(tools).replace(/\s+/g, " ");
    assert.equal(
      declared,
      "declare const tools: { /** * A customer's orders */ list_orders(input: { customer: string; /** @integer @default 1 */ page?: number; }): Promise<number[]>; ping(input?: unknown): Promise<unknown>; }; ",
    );
  });
});

describe("approve and onToolCall", () => {
  const scratch = useScratch();

  it("decide and report each call, at every level", async () => {
    const [ran, reports] = [[], []];
    const tools = {
      pay: defineTool({
        inputSchema: z.number(),
        run: (sum) => (ran.push(sum), sum > 1 ? Promise.reject(new Error("no")) : "paid"),
      }),
      never: () => new Promise(() => {}),
    };
    const onToolCall = (report) => reports.push(report);
    await using runtime = createRuntime({ tools, onToolCall, approve: ({ input }) => input !== 3 });
    const source = `for (const sum of [1, 2, 3, 4, 5, "x"]) text(await tools.pay(sum).catch(String));
      tools.never(); await tools.pay(0);`;
    const { output } = await runtime.runRaw(source, {
      approve: async ({ input }) => ({ 4: false, 5: "yes" })[input] ?? true,
    });
    assert.deepEqual(ran, [1, 2, 0]);
    assert.equal(output[2].text, "the call to tools.pay was not approved");
    assert.deepEqual(
      reports.map(({ outcome }) => outcome),
      ["returned", "threw", "declined", "declined", "declined", "invalid", "returned", "cancelled"],
    );
    assert.partialDeepStrictEqual(reports[0], { name: "pay", input: 1, result: "paid" });
    assert.ok(reports.every(({ durationMs }) => durationMs > 0));
  });

  it("give what approve throws to the application, and not to the code", async () => {
    const [ran, error] = [[], new Error("the password is wrong")];
    const approve = () => Promise.reject(error);
    await using runtime = createRuntime({ tools: { pay: () => ran.push(1) }, approve });
    await assert.rejects(runtime.runCode("await tools.pay().catch(() => {})"), error);
    assert.deepEqual(ran, []);
  });

  it("give what they throw inside asTool to the application too", async () => {
    const error = new Error("the password is wrong");
    const program = scratch.programOf(
      { "job.mjs": "await tools.pay()" },
      { grants: { tools: ["pay"] } },
    );
    await using runtime = createRuntime({ root: scratch.root });
    for (const hook of ["approve", "onToolCall"]) {
      const job = runtime.asTool(program, {
        tools: { pay() {} },
        [hook]: () => Promise.reject(error),
      });
      const told = [];
      const tools = { job, tell: (message) => told.push(message) };
      const code = "await tools.job().catch((error) => tools.tell(error.message))";
      await assert.rejects(runtime.runCode(code, { tools }), error);
      assert.deepEqual(told, []);
    }
  });

  it("run no tool for a cell that ended while its call awaited approval", async () => {
    const [ran, controller, answered] = [[], new AbortController(), Promise.withResolvers()];
    const approve = async () => (controller.abort(), await answered.promise);
    await using runtime = createRuntime({ tools: { pay: () => ran.push(1) }, approve });
    assert.equal(
      (await runtime.runCode("tools.pay()", { signal: controller.signal })).category,
      "cancelled",
    );
    answered.resolve(true);
    await sleep(10);
    assert.deepEqual(ran, []);
  });
});
