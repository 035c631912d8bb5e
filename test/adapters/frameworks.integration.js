import assert from "node:assert/strict";
import { openApiMcpServer } from "@cloudflare/codemode/mcp";
import { createCodeTool } from "@cloudflare/codemode/tanstack-ai";
import * as mastra from "@mastra/core/tools";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { toolDefinition } from "@tanstack/ai";
import * as tanstack from "@tanstack/ai-code-mode";
import { createSealrunExecutor } from "sealrun/cloudflare";
import { createSealrunTransport } from "sealrun/mastra";
import { createSealrunDriver } from "sealrun/tanstack";
import { z } from "zod";
import { CHECKOUT, node } from "../support/processes.js";

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

const ANY_INPUT = { description: "A tool", inputSchema: z.looseObject({}) };
const AWKWARD = "a\"b'c`${d}\\\n\u2028*/ $& é\ud800";
const TOOLS = {
  echo: async (input) => input,
  fail: async () => Promise.reject(new RangeError("no such order")),
  big: async () => 1n,
};

// Each `run` goes through the framework's own tool, and gives `{ result, error, logs }`.
const FRAMEWORKS = {
  tanstack: {
    create: createSealrunDriver,
    prefix: "external_",
    logs: ['a 1 {"b":2} undefined', "INFO: i", "WARN: w", "ERROR: e"],
    toolErrorName: "Error",
    run(driver, typescriptCode, { functions = TOOLS, events = [], ...config } = {}) {
      const tools = Object.entries(functions).map(([name, run]) =>
        toolDefinition({ name, ...ANY_INPUT }).server(run),
      );
      const { tool } = tanstack.createCodeMode({ driver, tools, ...config });
      return tool.execute(
        { typescriptCode },
        { emitCustomEvent: (...event) => events.push(event) },
      );
    },
  },
  mastra: {
    create: createSealrunTransport,
    prefix: "external_",
    logs: ['a 1 {"b":2} undefined', "i", "w", "e"],
    toolErrorName: "RangeError",
    run(transport, code, { functions = TOOLS, timeout, ...context } = {}) {
      const tools = mapValues(functions, (execute, id) =>
        mastra.createTool({ id, ...ANY_INPUT, execute }),
      );
      const { tool } = mastra.createCodeMode({ tools, timeout }, transport);
      return tool.execute({ code }, { observe: mastra.noopObserve, ...context });
    },
  },
  cloudflare: {
    create: createSealrunExecutor,
    prefix: "codemode.",
    logs: ["a 1 [object Object] undefined", "i", "[warn] w", "[error] e"],
    toolErrorName: "Error",
    run(executor, code, { functions = TOOLS } = {}) {
      const tools = mapValues(functions, (execute) => ({ execute }));
      return createCodeTool({ tools: [{ tools }], executor })
        .execute({ code })
        .catch((error) => ({ error, logs: error.message.split("output:\n")[1]?.split("\n") }));
    },
  },
};

function valueOf({ result, error }) {
  assert.equal(error, undefined);
  return result;
}

/** A tool that never answers, and a promise of its first call. */
function hangingTool() {
  const { promise: called, resolve } = Promise.withResolvers();
  return { called, hang: () => new Promise(() => resolve()) };
}

for (const [name, framework] of Object.entries(FRAMEWORKS)) {
  describe(`sealrun/${name}`, () => {
    const { create, prefix } = framework;
    let adapter;
    before(() => (adapter = create()));
    after(() => adapter.close());
    const run = (code, options) => framework.run(adapter, code, options);

    it("calls tools at the same time", async () => {
      const { promise, resolve } = Promise.withResolvers();
      const functions = { first: () => promise, second: async ({ n }) => (resolve(n), n + 1) };
      const code = `return Promise.all([${prefix}first({}), ${prefix}second({ n: 1 })])`;
      assert.deepEqual(valueOf(await run(code, { functions })), [1, 2]);
    });

    it("returns values as JSON", async () => {
      assert.equal(valueOf(await run("const a = 1; // nothing")), undefined);
      assert.equal(valueOf(await run("return '42'")), "42");
      assert.deepEqual(valueOf(await run("return [null, new Date(0)]")), [
        null,
        "1970-01-01T00:00:00.000Z",
      ]);
      const echo = `return ${prefix}echo(${JSON.stringify({ text: AWKWARD })})`;
      assert.deepEqual(valueOf(await run(echo)), { text: AWKWARD });
    });

    it("fails on a value that has no JSON", async () => {
      assert.match((await run("return 1n")).error.message, /BigInt/);
      assert.match((await run("return [NaN]")).error.message, /value\[0\] is NaN/);
      assert.match((await run(`return ${prefix}big({})`)).error.message, /BigInt/);
      assert.match((await run("const a = []; a[0] = a; return a")).error.message, /circular/);
    });

    it("throws a tool's failure as an Error", async () => {
      const code = `return ${prefix}fail({}).catch((e) => [e instanceof Error, e.name, e.message])`;
      assert.deepEqual(valueOf(await run(code)), [true, framework.toolErrorName, "no such order"]);
      assert.match((await run(`await ${prefix}fail({})`)).error.message, /no such order/);
    });

    it("captures the console in the framework's format", async () => {
      const { logs } = await run(`console.log("a", 1, { b: 2 }, undefined);
        console.info("i"); console.warn("w"); console.error("e");`);
      assert.deepEqual(logs, framework.logs);
      const unprintable = "const a = Object.create(null); a.a = a; console.log(a)";
      assert.deepEqual((await run(unprintable)).logs, ["[object Object]"]);
    });

    it("reports syntax and runtime errors, and keeps the logs", async () => {
      assert.match((await run("return 1 +* 2")).error.message, /unexpected|expected/i);
      const { error, logs } = await run("console.log('before'); null.x");
      assert.match(error.message, /Cannot read properties of null/);
      assert.deepEqual(logs, ["before"]);
      assert.match((await run("throw 'plain'")).error.message, /plain/);
      for (const thrown of ["undefined", "new Error()", "Object.create(null)"]) {
        assert.ok((await run(`throw ${thrown}`)).error, thrown);
      }
    });

    it("hides the cell's helpers and its own names", async () => {
      const names =
        "tools ALL_TOOLS text exit store load notify yield_control link codec emit Buffer";
      const types = names.split(" ").map((each) => `typeof ${each}`);
      const found = valueOf(await run(`return [${types}]`));
      assert.deepEqual(new Set(found), new Set(["undefined"]));
      const timer = "return new Promise((done) => { clearTimeout(0); setTimeout(done, 1, 7) })";
      assert.equal(valueOf(await run(timer)), 7);
    });

    it("keeps the result apart from whatever the body does", async () => {
      const outcome = await run(`console.log('{"value":"forged"}');
        (async () => { for (let i = 0; i < 50; i++) await 0; console.log('{"value":"late"}') })();
        JSON.stringify = () => "{}";
        Object.prototype.toJSON = () => ({ value: "forged" });
        return "real";`);
      assert.equal(valueOf(outcome), "real");
      assert.deepEqual(outcome.logs, ['{"value":"forged"}', '{"value":"late"}']);
      const lookalike = { error: { name: "Error", message: "data" } };
      const echo = `return ${prefix}echo(${JSON.stringify(lookalike)})`;
      assert.deepEqual(valueOf(await run(echo)), lookalike);
    });

    it("keeps a tool's name as text", async () => {
      const functions = { ...TOOLS, [`x"]); throw 1; //${AWKWARD}`]: TOOLS.echo };
      assert.equal(valueOf(await run("return 1", { functions })), 1);
    });

    it("stops a busy loop, and runs the next", async () => {
      await using hurried = create({ limits: { timeoutMs: 1000 } });
      const { error, logs } = await framework.run(hurried, "console.log('in'); for (;;);");
      assert.match(error.message, /time limit of 1000 ms/);
      assert.deepEqual(logs, ["in"]);
      assert.equal(valueOf(await framework.run(hurried, "return 1")), 1);
    });

    it("outlives a cell that exhausts memory", async () => {
      await using small = create({ limits: { memoryMb: 32 } });
      for (const hog of [
        "const all = []; for (;;) all.push(new Array(1e5).fill(1.5));",
        "return new Array(2 ** 27).fill(1.5).length",
      ]) {
        assert.match((await framework.run(small, hog)).error.message, /memory limit of 32 MB/);
        assert.equal(valueOf(await framework.run(small, "return 1")), 1);
      }
    });

    it("refuses bad options, too much code, and use after close", async () => {
      assert.throws(() => create({ timeout: 1 }), /timeout/);
      assert.throws(() => create({ limits: { memoryMb: 1 } }), /memoryMb/);
      const strict = create({ limits: { sourceBytes: 20_000 } });
      const { error } = await framework.run(strict, `return "${"a".repeat(20_000)}"`);
      assert.match(error.message, /source limit of 20000 bytes/);
      await strict.close();
      assert.match((await framework.run(strict, "return 1")).error.message, /closed/);
    });

    it("lets the process end without being closed", async () => {
      const { status, stdout, stderr } = await node([`examples/${name}.js`], { cwd: CHECKOUT });
      assert.deepEqual([status, stdout, stderr], [0, "{ sum: 5 }\n", ""]);
    });
  });
}

describe("TanStack's own contract", () => {
  let driver;
  before(() => (driver = createSealrunDriver()));
  after(() => driver.close());
  const run = (code, options) => FRAMEWORKS.tanstack.run(driver, code, options);

  it("takes its timeout and memoryLimit, even above the runtime's default", async () => {
    assert.equal((await run("for (;;);", { timeout: 200 })).error.name, "TimeoutError");
    assert.match((await run("new Array(2 ** 27).fill(1.5)")).error.message, /limit of 128 MB/);
    const allocate = "return new ArrayBuffer(600 * 2 ** 20).byteLength / 2 ** 20";
    assert.equal((await run(allocate)).success, false);
    assert.equal(valueOf(await run(allocate, { memoryLimit: 1024 })), 600);
  });

  it("gives a call with no input an empty object, and log levels reach the events", async () => {
    const events = [];
    assert.deepEqual(
      valueOf(await run("console.warn('w'); return external_echo()", { events })),
      {},
    );
    const [, { level, message }] = events.find(([type]) => type === "code_mode:console");
    assert.deepEqual([level, message], ["warn", "w"]);
  });

  it("describes an error in full", async () => {
    const context = await driver.createContext({ bindings: {} });
    const { error } = await context.execute("throw Object.assign(TypeError('t'), { code: 'E' })");
    assert.deepEqual([error.name, error.message, error.code], ["TypeError", "t", "E"]);
    assert.match(error.stack, /^TypeError: t\n/);
    assert.equal((await context.execute("}); (async () => {")).error.name, "SyntaxError");
  });

  it("ends a running cell on dispose, and runs no other", async () => {
    const { called, hang } = hangingTool();
    const context = await driver.createContext({ bindings: { hang: { execute: hang } } });
    const running = context.execute("await hang()");
    await called;
    await context.dispose();
    assert.equal((await running).error.name, "DisposedError");
    assert.equal((await context.execute("return 1")).error.name, "DisposedError");
  });
});

describe("Mastra's own contract", () => {
  let transport;
  before(() => (transport = createSealrunTransport()));
  after(() => transport.close());
  const run = (code, options) => FRAMEWORKS.mastra.run(transport, code, options);

  it("strips types, and names syntax that cannot be stripped", async () => {
    const code =
      "interface Ü { é: '😀' }\nconst a = { é: '😀' } as Ü; return a!.é satisfies string";
    assert.equal(valueOf(await run(code)), "😀");
    const { error } = await run("enum A { b }");
    assert.equal(error.name, "SyntaxError");
    assert.match(error.message, /enum/);
  });

  it("outlives code that stalls or breaks the stripper", async () => {
    const stalling = `${"<T>(a = ".repeat(40)}1${")".repeat(40)}`;
    assert.equal((await run(stalling, { timeout: 500 })).error.name, "TimeoutError");
    for (let round = 0; round < 3; round++) {
      assert.equal((await run(`${"(".repeat(1e5)}1${")".repeat(1e5)}`)).success, false);
    }
    assert.equal(valueOf(await run("return 1 as number")), 1);
  });

  it("takes its timeout and abort signal", async () => {
    const { error } = await run("await new Promise((wake) => setTimeout(wake, 9e6))", {
      timeout: 1000,
    });
    assert.equal(error.name, "TimeoutError");
    const { called, hang } = hangingTool();
    const controller = new AbortController();
    const options = { functions: { hang }, abortSignal: controller.signal };
    const running = run("await external_hang({})", options);
    await called;
    controller.abort();
    assert.equal((await running).error.name, "AbortError");
    assert.equal((await run("return 1", options)).error.name, "AbortError");
  });

  it("takes a timeout that is too long for a timer", async () => {
    await using patient = createSealrunTransport();
    assert.equal(
      valueOf(await FRAMEWORKS.mastra.run(patient, "return 1", { timeout: 2 ** 31 })),
      1,
    );
  });

  it("names tools as its instructions do, and refuses a clash", async () => {
    const functions = { "get-user": async () => 1, "2fa": async () => 2 };
    const code = "return [await external_get_user({}), await external__2fa({})]";
    assert.deepEqual(valueOf(await run(code, { functions })), [1, 2]);
    const toolIds = ["get-user", "get.user"];
    const { error } = await transport.run({ program: code, toolIds, timeout: 10_000 });
    assert.match(error.message, /"get-user" and "get.user" both map to external_get_user/);
  });

  it("traces each call, even to hooks that throw", async () => {
    const traced = [];
    const log = (level, message, { tool }) => {
      traced.push(`${level}: ${message} ${tool}`);
      throw new Error("broken tracing");
    };
    const code = "await external_echo({}); return external_fail({}).catch((e) => e.message)";
    const outcome = await run(code, { observe: { ...mastra.noopObserve, log } });
    assert.equal(valueOf(outcome), "no such order");
    assert.deepEqual(traced, [
      "info: code-mode external call echo",
      "info: code-mode external result echo",
      "info: code-mode external call fail",
      "error: code-mode external result fail",
    ]);
  });
});

describe("Cloudflare's own contract", () => {
  let executor;
  before(() => (executor = createSealrunExecutor()));
  after(() => executor.close());

  it("takes every form of code that Cloudflare does", async () => {
    for (const code of [
      "async () => 3",
      "async () => { return 3 }; // done",
      "```js\nasync () => 3\n```",
      "```\r\nreturn 3\r\n```\r\n",
      "async function main() { return 3 }",
      "export default async function () { return 3 }",
      "export default async () => 3",
      "const a = await 1\na + 2",
      "return 3",
    ]) {
      assert.deepEqual(await executor.execute(code, []), { result: 3, logs: [] }, code);
    }
    assert.deepEqual(await executor.execute("", []), { result: undefined, logs: [] });
  });

  it("parses long code without stalling the application", async () => {
    await using hasty = createSealrunExecutor({ limits: { timeoutMs: 300 } });
    const slow = Array.from({ length: 80_000 }, (_, index) => `let a${index};`).join("");
    assert.match((await hasty.execute(slow, [])).error, /time limit of 300 ms/);
    assert.match((await hasty.execute("a;".repeat(2 ** 24 + 1), [])).error, /source limit/);
    await using patient = createSealrunExecutor();
    const long = `async () => "${"a".repeat(100_000)}".length`;
    assert.equal((await patient.execute(long, [])).result, 100_000);
  });

  it("serves tools under the names that it declares to the model", async () => {
    const names = ["get-user", "a.b c", "2fa", "delete", "é!", "é3", "$ok"];
    const tools = Object.fromEntries(names.map((name) => [name, { execute: async () => name }]));
    const tool = createCodeTool({ tools: [{ name: "tools", tools }], executor });
    const declared = [...tool.description.matchAll(/^\t(\S+): \(input/gm)].map(([, name]) => name);
    const code = `Promise.all([${declared.map((name) => `tools.${name}()`)}])`;
    assert.deepEqual((await tool.execute({ code })).result, names);
    const { error } = await executor.execute("codemode.constructor()", {});
    assert.equal(error, 'Tool "constructor" not found');
  });

  it("refuses names that cannot be served", async () => {
    const errorOf = async (...names) =>
      (
        await executor.execute(
          "1",
          names.map((name) => ({ name, fns: {} })),
        )
      ).error;
    assert.match(await errorOf("a; b"), /not a valid identifier/);
    assert.match(await errorOf("console"), /reserved/);
    assert.match(await errorOf("a", "a"), /twice/);
    const { error } = await executor.execute("1", { "a-b": TOOLS.echo, a_b: TOOLS.echo });
    assert.match(error, /both map to codemode.a_b/);
  });

  it("passes several arguments, and bytes", async () => {
    const all = Uint8Array.from({ length: 70_000 }, (_, index) => index);
    const fns = { read: async () => Buffer.from(all), list: async (...args) => args };
    const code = `const bytes = await codemode.read();
      return codemode.list(bytes, bytes.subarray(1, 3), new ArrayBuffer(2), null)`;
    const expected = [all, Uint8Array.of(1, 2), new ArrayBuffer(2), null];
    assert.deepEqual(valueOf(await executor.execute(code, fns)), expected);
  });

  it("refuses a Map or a Set, which JSON would empty", async () => {
    const fns = { find: async () => ({ ids: new Set([1]) }) };
    assert.match((await executor.execute("({ a: new Map() })", fns)).error, /^value\.a is a Map/);
    assert.match((await executor.execute("codemode.find()", fns)).error, /result\.ids is a Set/);
    assert.match((await executor.execute("codemode.find(new Set())", fns)).error, /is a Set/);
  });

  it("lets the code see what a prelude declares", async () => {
    const providers = [{ name: "math", fns: {}, prelude: "const seven = 7" }];
    assert.equal(valueOf(await executor.execute("async () => seven", providers)), 7);
  });

  it("runs preludes and connectors", async () => {
    const prelude = "math.twice = async (f) => math.add(await f(), await f()) // no semicolon";
    const providers = [{ name: "math", fns: { add: async (a, b) => a + b }, prelude }];
    const callTool = async (method, input) =>
      method === "get" ? input : { __codemode_control__: method, message: "refused" };
    const options = { connectors: [{ name: "db", binding: { callTool } }] };
    const run = (code) => executor.execute(code, providers, options);
    assert.equal(valueOf(await run("math.twice(() => db.get(4))")), 8);
    assert.equal((await run("db.error()")).error, "refused");
    assert.equal((await run("db.pause()")).error, "__CODEMODE_PAUSE__");
  });

  it("clones a Map and a Set", async () => {
    const code = "[...structuredClone(new Map([[1, new Set([2])]])).get(1)]";
    assert.deepEqual(valueOf(await executor.execute(code, [])), [2]);
  });

  it("backs its OpenAPI server, whose code needs structuredClone", async () => {
    const order = { type: "object", required: ["id"] };
    const spec = { paths: { "/orders": { $ref: "#/order" } }, order };
    const server = openApiMcpServer({ spec, executor, request: async ({ path }) => ({ path }) });
    const [near, far] = InMemoryTransport.createLinkedPair();
    const client = new Client({ name: "test", version: "1" });
    await Promise.all([server.connect(far), client.connect(near)]);
    const code = `async () => [(await codemode.spec()).paths["/orders"],
      await codemode.request({ method: "GET", path: "/orders" })]`;
    const { content } = await client.callTool({ name: "execute", arguments: { code } });
    await client.close();
    assert.deepEqual(JSON.parse(content[0].text), [order, { path: "/orders" }]);
  });
});

describe("what an import loads", () => {
  async function loadedBy(entry) {
    const script = `require("node:module").registerHooks({
      load: (url, context, next) => (console.log(url), next(url, context)),
    }); import(${JSON.stringify(entry)});`;
    const { status, stdout } = await node(["-e", script], { cwd: CHECKOUT });
    assert.equal(status, 0);
    assert.match(stdout, /dist\/runtime\/supervisor\.js/);
    return stdout;
  }

  it("is no adapter for sealrun itself", async () => {
    assert.doesNotMatch(
      await loadedBy("sealrun"),
      /dist\/adapters|acorn|@(tanstack|mastra|cloudf)/,
    );
  });

  it("is nothing of Cloudflare's for its adapter", async () => {
    assert.doesNotMatch(await loadedBy("sealrun/cloudflare"), /@cloudflare/);
  });
});
