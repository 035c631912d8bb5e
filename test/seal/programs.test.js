// Programs in the library: imports, the attestation, grants, input, and `asTool`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime } from "sealrun";
import { node, textsOf } from "../support/processes.js";
import { PROGRAM_VERSION, useScratch } from "../support/scratch.js";

describe("a program", () => {
  const scratch = useScratch();
  const tools = { add: ([a, b]) => a + b, "send-mail": () => "sent" };
  let runtime;
  before(() => (runtime = createRuntime({ root: scratch.root, tools })));
  after(() => runtime.close());

  const one = (source, fields) => scratch.programOf({ "one.mjs": source }, fields);

  /** The recipe of docs/programs.md, with the stock tools. */
  function measured(paths) {
    const recipe = 'sha256sum "$@" | cut -c1-64 | sha256sum | cut -c1-64; cat "$@" | wc -c';
    const options = { cwd: scratch.root, encoding: "utf8" };
    const [digest, bytes] = execFileSync("sh", ["-c", recipe, "sh", ...paths], options).split("\n");
    return { parserInputBytes: Number(bytes), parserInputSha256: digest };
  }

  function assertAttests({ attestation }, category, paths) {
    const { durationMs } = attestation;
    assert.deepEqual(attestation, {
      version: PROGRAM_VERSION,
      category,
      durationMs,
      ...measured(paths),
    });
  }

  it("reads its input, however little it is granted to store", async () => {
    const program = one('text(load("input"))', {
      grants: { tools: [], limits: { storeBytes: 1 } },
    });
    assert.deepEqual(textsOf(await runtime.run(program, { store: { input: "a" } })), ["a"]);
  });

  async function assertRefused(program, category, options, by = runtime) {
    const before = by.counters;
    const { attestation, output, error, cause } = await by.run(program, options);
    const nothing = { parserInputBytes: 0, parserInputSha256: null, durationMs: 0 };
    assert.deepEqual(
      { ...attestation, durationMs: 0 },
      { version: PROGRAM_VERSION, category, ...nothing },
    );
    assert.deepEqual([output, error, cause, by.counters], [[], category, undefined, before]);
  }

  describe("of several files", () => {
    const SOURCES = {
      "jobs/main.mjs": `import { a, count, bump } from "./lib/a.mjs"; import * as b from "../b.mjs";
        import same from "./lib/../lib/./é.mjs"; export function hoisted() { return "main"; }
        bump(); text(JSON.stringify([a, count, Object.keys(b), b.late, same === b.shared]));`,
      "jobs/lib/a.mjs": `import { hoisted } from "../main.mjs"; export const a = hoisted();
        export let count = 0; export const bump = () => count++; text("a");`,
      "jobs/lib/é.mjs": `\uFEFFtext("é");\r\nexport default {};`,
      "b.mjs": `export { default as shared } from "./jobs/lib/é.mjs";
        export const late = await new Promise((wake) => setTimeout(() => wake(7), 1)); text("b");`,
      "unused.mjs": `text("never");`,
    };

    it("runs as it does in Node, with cycles, live bindings and top-level await", async () => {
      const result = await runtime.run(scratch.programOf(SOURCES));
      const preload = "data:text/javascript,globalThis.text=console.log";
      const { stdout } = await node(["--import", preload, scratch.path("jobs/main.mjs")]);
      assert.deepEqual(textsOf(result), stdout.trimEnd().split("\n"));
      assert.equal(textsOf(result).length, 4);
      assertAttests(result, "completed", Object.keys(SOURCES));
    });

    it("finds a bare import in its list, from any file", async () => {
      const sources = {
        "m.mjs": `import x from "@a/b/c"; import y from "./d/y.mjs"; text(x === y);`,
        "d/y.mjs": `export { default } from "@a/b/c";`,
        "v/c.mjs": "export default {};",
      };
      const result = await runtime.run(
        scratch.programOf(sources, { imports: { "@a/b/c": "v/c.mjs" } }),
      );
      assert.deepEqual(textsOf(result), ["true"]);
    });

    for (const statement of [
      ...[
        "./unlisted.mjs",
        "../lib.mjs",
        "/lib.mjs",
        "lib.mjs",
        "./lib",
        "./lib.mjs?x",
        ".//lib.mjs",
      ]
        .concat("./lib.mjs/", "./l%69b.mjs", "./lib.mjs\0", "node:fs", "toString", "", ".", "./")
        .map((specifier) => `import ${JSON.stringify(specifier)};`),
      'import "./lib.mjs" with { type: "json" };',
      'import source code from "./lib.mjs";',
      'import { absent } from "./lib.mjs";',
      'export * from "./unlisted.mjs";',
    ]) {
      it(`runs no code if it has ${statement}`, async () => {
        scratch.write("unlisted.mjs", "text(0)");
        const sources = { "m.mjs": `import "./lib.mjs"; ${statement}`, "lib.mjs": "text(1)" };
        const result = await runtime.run(scratch.programOf(sources));
        assertAttests(result, "syntax_error", Object.keys(sources));
        assert.deepEqual(result.output, []);
      });
    }

    it("checks the imports of a file that nothing imports", async () => {
      const result = await runtime.run(
        scratch.programOf({ "m.mjs": "text(1)", "n.mjs": 'import "fs"' }),
      );
      assert.deepEqual([result.category, result.output], ["syntax_error", []]);
    });

    it("rejects import(), even of its own file", async () => {
      const sources = { "m.mjs": 'await import("./n.mjs").catch(text)', "n.mjs": "text(1)" };
      assert.deepEqual(textsOf(await runtime.run(scratch.programOf(sources))), [
        "unsupported import in exec",
      ]);
    });

    it("attests the files up to one that does not parse", async () => {
      const result = await runtime.run(
        scratch.programOf({ "m.mjs": "1", "n.mjs": "(", "o.mjs": "3" }),
      );
      assertAttests(result, "syntax_error", ["m.mjs", "n.mjs"]);
    });

    it("parses nothing if any one file is not as pinned", async () => {
      for (const [path, source] of Object.entries(SOURCES)) {
        const program = scratch.programOf(SOURCES);
        scratch.write(path, source.replace("text", "Text"));
        await assertRefused(program, "digest_mismatch");
        fs.chmodSync(scratch.path(path), 0o666);
        await assertRefused(program, "policy_refused");
        fs.rmSync(scratch.path(path));
        await assertRefused(program, "path_refused");
      }
    });

    it("must fit the source limit as a whole, and is portable", async () => {
      const program = scratch.programOf({ "m.mjs": "text(1)", "n.mjs": "text(2)" });
      await assertRefused(program, "invalid_request", { limits: { sourceBytes: 13 } });
      assert.equal(
        (await runtime.run(program, { limits: { sourceBytes: 14 } })).category,
        "completed",
      );
      await using strict = createRuntime({ root: scratch.root, policy: { allowPortable: false } });
      await assertRefused(program, "policy_refused", {}, strict);
    });

    it("gives a source reference no way to import itself", async () => {
      for (const name of ["./self.mjs", "./exec_main.mjs", ""]) {
        const result = await runtime.run(scratch.program("self.mjs", `import "${name}";`));
        assert.equal(result.category, "syntax_error");
      }
    });
  });

  describe("with grants", () => {
    const granted = (source, grants, fields) =>
      one(source, { grants: { tools: [], ...grants }, ...fields });

    it("sees only its tools, and each call goes to the right one", async () => {
      const source = "text([Object.keys(tools), ALL_TOOLS.length, await tools.send_mail()].join())";
      for (const name of ["send-mail", "send_mail"]) {
        assert.deepEqual(textsOf(await runtime.run(granted(source, { tools: [name] }))), [
          "send_mail,1,sent",
        ]);
      }
    });

    for (const [grant, other] of [
      ["查询订单", "取消订单"],
      ["____", "取消订单"],
      ["pay-out", "pay.out"],
    ]) {
      it(`does not get the tool ${other} by a grant of ${grant}`, async () => {
        const program = granted("text(ALL_TOOLS.length)", { tools: [grant] });
        const runWith = (name) => runtime.run(program, { tools: { [name]: () => {} } });
        assert.deepEqual(textsOf(await runWith(grant)), ["1"]);
        assert.equal((await runWith(other)).category, "policy_refused");
      });
    }

    for (const grants of [{ tools: ["add", "absent"] }, { eval: true }, { sandbox: "read-only" }]) {
      it(`is refused ${JSON.stringify(grants)} before its input or any file is looked at`, async () => {
        const program = granted("1", grants, { input: { type: "object" } });
        fs.rmSync(scratch.path("one.mjs"));
        await assertRefused(program, "policy_refused");
      });
    }

    it('runs outside Codex with the sandbox "any"', async () => {
      assert.equal((await runtime.run(granted("1", { sandbox: "any" }))).category, "completed");
    });

    it("has eval only if it asks, whatever the host allows", async () => {
      await using lax = createRuntime({ root: scratch.root, allowEval: true });
      const source =
        'for (const f of [eval, Function]) try { f("1"); text("ran") } catch { text("threw") }';
      assert.deepEqual(textsOf(await lax.run(granted(source, { eval: true }))), ["ran", "ran"]);
      assert.deepEqual(textsOf(await lax.run(granted(source))), ["threw", "threw"]);
    });

    for (const [limit, low, source] of [
      ["toolCalls", 1, "await tools.add([1, 1]); await tools.add([1, 1]);"],
      ["outputBytes", 3, 'text("four")'],
      ["storeBytes", 150, 'for (const key of "abc") store(key, 1)'],
      ["timeoutMs", 1, "await new Promise((wake) => setTimeout(wake, 300))"],
    ]) {
      it(`gets the lower ${limit} of its own and the host's`, async () => {
        const ended = async (own, hosts) => {
          const program = granted(source, { tools: ["add"], limits: { [limit]: own } });
          return (await runtime.run(program, { limits: { [limit]: hosts } })).category;
        };
        const stopped = limit === "timeoutMs" ? "timed_out" : "limit_exceeded";
        assert.deepEqual(
          [await ended(low, 1e6), await ended(1e6, low), await ended(1e6, 1e6)],
          [stopped, stopped, "completed"],
        );
      });
    }

    it("has the globals that it names", async () => {
      const texts = async (globals) =>
        textsOf(await runtime.run(one("text(typeof URL)", { globals })));
      assert.deepEqual([await texts("web"), await texts(undefined)], [["function"], ["undefined"]]);
    });
  });

  const DAYS = {
    type: "object",
    properties: { days: { type: "integer" }, tag: { pattern: "^(a+)+$" } },
    required: ["days"],
  };
  const STALLING = { days: 1, tag: `${"a".repeat(60)}!` };

  describe("with an input schema", () => {
    const echo = (input = DAYS) => one('text(JSON.stringify(load("input")))', { input });

    it("gets an input that fits, unchanged", async () => {
      const open = echo({ ...DAYS, additionalProperties: true });
      const result = await runtime.run(open, { store: { input: { days: 3, more: [null] } } });
      assert.deepEqual(textsOf(result), ['{"days":3,"more":[null]}']);
    });

    it("is refused any other, or none, before a file is looked at", async () => {
      const program = echo();
      fs.rmSync(scratch.path("one.mjs"));
      for (const input of [{}, { days: "3" }, { days: 1.5 }, null, []]) {
        await assertRefused(program, "input_refused", { store: { input } });
      }
      await assertRefused(program, "input_refused");
    });

    it("is refused every input if its schema cannot be used", async () => {
      for (const schema of [
        { $ref: "#/absent" },
        { type: "string", pattern: "(" },
        { days: "integer" },
        { $ref: "#" },
      ]) {
        await assertRefused(echo(schema), "input_refused", { store: { input: "x" } });
      }
    });

    it("is refused every input if its schema holds something else in place of a schema", async () => {
      for (const schema of [
        { properties: { days: "integer" } },
        { properties: { days: { items: ["integer"] } } },
        { anyOf: [{ properties: { days: 3 } }] },
        { days: { type: "integer" } },
      ]) {
        await assertRefused(echo(schema), "input_refused", { store: { input: { days: "x" } } });
      }
    });

    for (const [schema, fits, misses] of [
      [{ unevaluatedProperties: false, examples: [{ items: [{ sku: 1 }] }] }, {}, { more: 1 }],
      [{ maxProperties: 1 }, { a: 1 }, { a: 1, b: 2 }],
      [{ $schema: "http://json-schema.org/draft-07/schema#", items: [{ const: 1 }] }, [1, 2], [2]],
      [{ dependencies: { a: ["b"] } }, { a: 1, b: 2 }, { a: 1 }],
    ]) {
      it(`is held to ${JSON.stringify(schema)}`, async () => {
        const { category } = await runtime.run(echo(schema), { store: { input: fits } });
        assert.equal(category, "completed");
        await assertRefused(echo(schema), "input_refused", { store: { input: misses } });
      });
    }

    it("runs with the input that was checked, though the store changes meanwhile", async () => {
      await using session = runtime.openSession({ store: { input: { days: 1 } } });
      const running = session.run(echo());
      session.store.set("input", "other");
      assert.deepEqual(textsOf(await running), ['{"days":1}']);
    });

    it("stalls nothing with a pattern that never ends", async () => {
      const stalled = runtime.run(echo(), { store: { input: STALLING } });
      const first = await Promise.race([
        stalled,
        runtime.run(echo(), { store: { input: { days: 1 } } }),
      ]);
      assert.deepEqual([first.category, (await stalled).category], ["completed", "input_refused"]);
    });

    it("is cancelled during the check by its signal, or by closing", async () => {
      const options = { store: { input: STALLING } };
      const signal = AbortSignal.timeout(50);
      assert.equal((await runtime.run(echo(), { ...options, signal })).category, "cancelled");
      const other = createRuntime({ root: scratch.root });
      const running = other.run(echo(), options);
      await other.close();
      assert.equal((await running).category, "cancelled");
    });
  });

  describe("as a tool", () => {
    const job = (source = 'text(await tools.add([load("input").days, 1]))') =>
      one(source, { description: "Adds a day", input: DAYS, grants: { tools: ["add"] } });
    const call = (program, code, options) =>
      runtime.runCode(code, { tools: { job: runtime.asTool(program) }, ...options });

    it("is attested on its own, and lends the model's code none of its tools", async () => {
      const reports = [];
      const { value } = await call(
        JSON.stringify(job()),
        "[(await tools.job({ days: 2 })).output, typeof tools.add]",
        { onToolCall: (report) => reports.push(report) },
      );
      assert.deepEqual(value, [[{ type: "text", text: "3" }], "undefined"]);
      assertAttests(reports[0].result, "completed", ["one.mjs"]);
    });

    it("is described by its own words and schema", () => {
      assert.match(
        runtime.describeTools({ job: runtime.asTool(job()) }),
        /Adds a day[^]*days: number/,
      );
    });

    for (const [input, message] of [
      ['{ days: "2" }', /input_refused: input\.days: must be integer/],
      ["{ days: 1, tag: new Uint8Array(1) }", /input\.tag: a program cannot take a Uint8Array/],
    ]) {
      it(`tells the model what is wrong with ${input}`, async () => {
        assert.match((await call(job(), `await tools.job(${input})`)).error.message, message);
      });
    }

    it("rejects if the program fails, with its result for the application alone", async () => {
      const reports = [];
      const { error } = await call(
        job('throw new Error("secret")'),
        "await tools.job({ days: 1 })",
        {
          onToolCall: (report) => reports.push(report),
        },
      );
      assert.equal(error.message, "the program job ended as runtime_error");
      assertAttests(reports[0].error.cause, "runtime_error", ["one.mjs"]);
    });

    it("passes nothing to a program that declares no input", async () => {
      const program = one('text(String(load("input")))');
      assert.equal((await call(program, "(await tools.job()).output[0].text")).value, "undefined");
      assert.match(
        (await call(program, "await tools.job({ a: 1 })")).error.message,
        /invalid input for tools\.job: input\.a: is not allowed/,
      );
    });

    it("runs while the caller's tenant has its only turn", async () => {
      const limits = { workers: 1, cellsPerTenant: 1 };
      await using small = createRuntime({ root: scratch.root, tools, limits });
      const options = { tenant: "a", tools: { job: small.asTool(job()) } };
      assert.equal(
        (await small.runCode("await tools.job({ days: 1 })", options)).category,
        "completed",
      );
    });

    it("counts towards the share of the caller's tenant", async () => {
      let [running, most] = [0, 0];
      const approve = async ({ name }) => {
        if (name === "job") return true;
        most = Math.max(most, ++running);
        await sleep(300);
        return running-- > 0;
      };
      await using small = createRuntime({
        root: scratch.root,
        tools,
        approve,
        limits: { cellsPerTenant: 1 },
      });
      const program = { ...job("await tools.add([1, 2])"), input: undefined };
      const options = { tenant: "a", tools: { job: small.asTool(program) } };
      const { error } = await small.runCode(
        "await Promise.all([tools.job(), tools.job()])",
        options,
      );
      assert.deepEqual([error, most], [undefined, 1]);
    });

    it("does not wait for memory that its caller holds", async () => {
      await using small = createRuntime({
        root: scratch.root,
        tools,
        limits: { totalMemoryMb: 128 },
      });
      // The pause lets the worker report what it holds.
      const code = `const held = new Uint8Array(100e6).fill(1);
        await new Promise((wake) => setTimeout(wake, 20));
        await tools.job({ days: 1 });
        held.length`;
      const { value, error } = await small.runCode(code, { tools: { job: small.asTool(job()) } });
      assert.equal(value, 100e6, error?.message);
    });

    it("cannot be made from a source reference or a malformed program", () => {
      assert.throws(() => runtime.asTool(scratch.program("s.mjs", "1")), TypeError);
      assert.throws(() => runtime.asTool({ ...job(), files: [] }), { code: "invalid_request" });
    });
  });
});
