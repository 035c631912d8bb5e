import assert from "node:assert/strict";
import { text as readAll } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { createRuntime } from "sealrun";
import { connectMcp } from "sealrun/mcp";
import { stringify } from "smol-toml";
import { configFile, realServer, testServer } from "../../support/mcp.js";
import { endLines, jsonLines, CHECKOUT, CLI, cli, start, until } from "../../support/processes.js";
import { useScratch } from "../../support/scratch.js";
import { approvedBy, makeSigner } from "../../support/signers.js";

async function connect(...args) {
  const client = new Client({ name: "test", version: "0" });
  const command = { command: process.execPath, args: [CLI, "mcp", "--code", ...args] };
  const transport = new StdioClientTransport({ ...command, stderr: "pipe" });
  const stderr = readAll(transport.stderr);
  await client.connect(transport);
  const call = (name, input, options) => client.callTool({ name, arguments: input }, options);
  return {
    call,
    tools: (await client.listTools()).tools,
    async run(code, options) {
      const { content, isError } = await call("run_code", { code }, options);
      return { ...JSON.parse(content.at(-1).text), isError, blocks: content.slice(0, -1) };
    },
    search: async (query) => (await call("search_tools", { query })).content[0].text,
    closeForStderr: () => client.close().then(() => stderr),
    [Symbol.asyncDispose]: () => client.close(),
  };
}

const namesOf = ({ tools }) => tools.map(({ name }) => name);
const declaredIn = (text) => Array.from(text.matchAll(/^ {2}(\w+)\(input/gm), ([, name]) => name);

describe("sealrun mcp --code", () => {
  const scratch = useScratch();
  const serve = (server, ...flags) =>
    connect("--mcp", configFile(scratch, { s: server.entry }), ...flags);

  it("runs code over two real servers, and declares types that TypeScript accepts", async () => {
    const files = realServer("filesystem", scratch.root);
    await using server = await connect(
      "--mcp",
      configFile(scratch, { files, all: realServer("everything") }),
      "--trust-tool",
      "mcp__files__write_file",
    );
    assert.deepEqual(namesOf(server), ["run_code"]);
    const path = JSON.stringify(scratch.path("sum.txt"));
    const code = `
      const [block] = (await tools.mcp__all__get_sum({ a: 2, b: 3 })).content;
      if (block.type === "text") await tools.mcp__files__write_file({ path: ${path}, content: block.text });
      const read: string | undefined = (await tools.mcp__files__read_text_file({ path: ${path} })).structuredContent?.content;
      read`;
    const { value, isError } = await server.run(code);
    assert.deepEqual([value, isError], [scratch.read("sum.txt"), false]);
    assert.match(value, /2 and 3 is 5/);

    const wrong = `await tools.mcp__all__get_sum({ a: 2, b: "3" })`;
    const failed = await server.run(`\n${wrong}`);
    assert.deepEqual([failed.isError, failed.error.line], [true, 2]);
    assert.match(failed.error.message, /tools\.mcp__all__get_sum: input\.b: must be number/);

    const { description } = server.tools[0];
    const declarations = description.slice(description.indexOf("declare const tools"));
    scratch.write("code.mts", `${declarations}${code};\n// @ts-expect-error\n${wrong}`);
    const flags = ["--noEmit", "--strict", "--target", "esnext", "code.mts"];
    const tsc = await start(`${CHECKOUT}/node_modules/.bin/tsc`, flags, { cwd: scratch.root }).done;
    assert.equal(tsc.status, 0, tsc.stdout);
  });

  it("gives media, logs, progress and the calls that failed without throwing", async () => {
    await using server = await serve(testServer(scratch));
    const heard = [];
    const result = await server.run(
      `notify("begun"); image("data:image/png;base64,AAAA"); console.log("x");
       return Number((await tools.mcp__s__throw()).isError)`,
      { onprogress: ({ message }) => heard.push(message) },
    );
    assert.deepEqual(result, {
      category: "completed",
      value: 1,
      logs: [{ level: "log", text: "x" }],
      callsWithIsError: { mcp__s__throw: 1 },
      isError: false,
      blocks: [{ type: "image", mimeType: "image/png", data: "AAAA" }],
    });
    assert.deepEqual(heard, ["begun"]);
  });

  it("outlives a cancelled call, messages too large to send and bad arguments", async () => {
    const upstream = testServer(scratch);
    await using server = await serve(upstream);
    const controller = new AbortController();
    const running = server.run("await tools.mcp__s__hang()", { signal: controller.signal });
    await until(() => upstream.got("tools/call").length > 0);
    controller.abort();
    await assert.rejects(running);
    await until(() => upstream.got("notifications/cancelled").length > 0);

    for (const code of [`"x".repeat(10.5 * 2 ** 20)`, "for (let n = 0; n < 50_000; n++) text(n)"]) {
      const { content, isError } = await server.call("run_code", { code });
      assert.deepEqual([content.length, isError], [1, false]);
      assert.ok(content[0].text.length <= 24_000 && JSON.parse(content[0].text).cut);
    }
    const picture = `image("data:image/png;base64," + "AAAA".repeat(3 * 2 ** 20))`;
    const large = await server.call("run_code", { code: picture });
    assert.equal(large.isError, true);
    assert.match(large.content[0].text, /ended as completed.*too large to send/);
    assert.equal((await server.call("run_code", { code: 1 })).isError, true);

    const notified = [];
    const onprogress = ({ message }) => notified.push(message);
    const loud = await server.run('notify("\\0".repeat(12e6)); await tools.mcp__s__echo()', {
      onprogress,
    });
    assert.equal(loud.category, "completed");
    assert.match(notified[0].slice(-50), /cut from 12000000 characters/);

    const slow = server.run("await new Promise((wake) => setTimeout(wake, 300)); 1");
    await assert.rejects(server.run(`"${"x".repeat(11 * 2 ** 20)}"`), {
      code: -32600,
      message: /longer than 10485760 bytes, so nothing ran/,
    });
    assert.equal((await slow).value, 1);
    assert.equal((await server.run("6 * 7")).value, 42);
  });

  it("describes only groups past its budget, and finds the declarations", async () => {
    const tools = Array.from({ length: 60 }, (_, n) => ({
      name: `t${n}`,
      description: `${n === 42 ? "Refunds an order." : "Common."} ${"padding ".repeat(40)}`,
      inputSchema: { type: "object", properties: { id: { type: "string" } } },
    }));
    await using server = await serve(testServer(scratch, { tools }), "--pin-tool", "mcp__s__t7");
    assert.deepEqual(namesOf(server), ["run_code", "search_tools"]);
    const { description } = server.tools[0];
    assert.match(description, /- mcp__s__\*, 60 tools/);
    assert.deepEqual(declaredIn(description), ["mcp__s__t7"]);

    const refund = await server.search("REFUND");
    assert.deepEqual(declaredIn(refund), ["mcp__s__t42"]);
    assert.match(refund, /id\?: string.*type McpResult/s);
    assert.deepEqual(declaredIn(await server.search("mcp__s__t1, mcp__s__t2")), [
      "mcp__s__t1",
      "mcp__s__t2",
    ]);
    assert.equal(declaredIn(await server.search("common")).length, 5);
    assert.match(await server.search("zebra"), /No tool matches/);
    const { value } = await server.run("tools.tool_search({ query: 'REFUND' })");
    assert.deepEqual(value, { names: ["mcp__s__t42"], declarations: refund });
    assert.equal((await server.run("tools.mcp__s__t42({ id: 'a' })")).isError, false);
  });

  it("leaves a schema that cannot be compiled to its server, and says so once", async () => {
    const toolWith = (name, x) => ({ name, inputSchema: { type: "object", properties: { x } } });
    const upstream = testServer(scratch, {
      tools: [
        toolWith("python", { type: "string", pattern: "(?P<n>a)" }),
        toolWith("tuple", { type: "array", items: [{ type: "number" }] }),
        // This is how the transport passes on a bound that a double cannot hold.
        toolWith("long", { type: "integer", maximum: "9223372036854775807" }),
      ],
    });
    await using server = await serve(upstream);
    const { value } = await server.run(`
      const { mcp__s__python: python, mcp__s__tuple: tuple, mcp__s__long: long } = tools;
      const calls = [python({ x: "a" }), python(), tuple({ x: [1] }), long({ x: 1 }), tuple({ x: ["a"] }), long({ x: "a" })];
      (await Promise.allSettled(calls)).map(({ status }) => status === "fulfilled")`);
    assert.deepEqual(value, [true, true, true, true, false, false]);
    assert.equal(upstream.got("tools/call").length, 4);
    const warnings = (await server.closeForStderr()).match(/only the server checks.*/g);
    assert.equal(warnings.length, 1);
    assert.match(warnings[0], /"python" of MCP server "s".*Invalid regular expression/);
  });

  it("sends neither bytes nor input that is too deep to check", async () => {
    const fields = Array.from({ length: 200 }, (_, index) => [`f${index}`, { type: "string" }]);
    const tree = { properties: { ...Object.fromEntries(fields), c: { $ref: "#/$defs/tree" } } };
    const properties = { t: { $ref: "#/$defs/tree" }, id: { pattern: "^\\d\\-\\p{L}$" } };
    const inputSchema = { type: "object", properties, $defs: { tree } };
    const upstream = testServer(scratch, { tools: [{ name: "tree", inputSchema }] });
    await using server = await serve(upstream);
    const { value } = await server.run(`
      let t = {};
      for (let depth = 0; depth < 990; depth++) t = { c: t };
      const inputs = [{ id: "1-é" }, { id: "1-1" }, { b: [new Uint8Array(1)] }, { t, id: "x" }];
      return Promise.all(inputs.map((input) => tools.mcp__s__tree(input).then(() => "sent", String)))`);
    assert.match(value.join("\n"), /^sent\n.*must match.*\n.*input\.b\.0: .*Uint8Array.*\nError/);
    assert.equal(upstream.got("tools/call").length, 1);
  });

  function pinnedAs(name, settings) {
    scratch.write("p.ref", JSON.stringify(scratch.program("p.mjs", `text(await tools.twice(4))`)));
    const programs = { [name]: { description: "Pinned", reference: "p.ref" } };
    return scratch.write("sealrun.toml", stringify({ root: ".", ...settings, programs }));
  }

  it("serves pinned programs beside it, with --tools and --allow-tool", async () => {
    const module = scratch.write(
      "tools.mjs",
      "export const twice = (n) => 2 * n, barred = () => 0;",
    );
    const flags = ["--tools", module, "--allow-tool", "twice", "--allow-tool", "mcp__s__echo"];
    const evidence = ["--evidence", scratch.path("evidence.jsonl")];
    await using server = await serve(
      testServer(scratch),
      "--config",
      pinnedAs("eight"),
      ...flags,
      ...evidence,
      "--code-tool",
      "mcp__s__echo",
    );
    assert.deepEqual(namesOf(server), ["eight", "run_code"]);
    assert.deepEqual(declaredIn(server.tools[1].description), ["eight", "mcp__s__echo"]);
    const { value } = await server.run(
      "[(await tools.eight()).output[0].text, Object.keys(tools)]",
    );
    assert.deepEqual(value, ["8", ["eight", "mcp__s__echo"]]);
    assert.match((await server.run("await tools.eight({ a: 1 })")).error.message, /invalid input/);
    assert.equal((await server.call("eight", {})).content[0].text, "8");
    const lines = endLines(scratch.read("evidence.jsonl"));
    assert.deepEqual(
      lines.map(({ attestation }) => attestation.category),
      ["completed", "completed"],
    );
  });

  it("serves an approved program by its own name, words and schema, and hides its tools", async () => {
    const signer = makeSigner(scratch, "release");
    const input = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
    const program = scratch.programOf(
      { "d.mjs": 'text(await tools.twice(load("input").n))' },
      { name: "double-it", description: "Doubles", input, grants: { tools: ["twice"] } },
    );
    await using server = await connect(
      scratch.write("approved.json", JSON.stringify(approvedBy(program, signer))),
      scratch.write("draft.json", JSON.stringify({ ...program, name: "draft" })),
      "--root",
      scratch.root,
      "--approvers",
      scratch.write("approvers", signer.line),
      "--tools",
      scratch.write("twice.mjs", "export const twice = (n) => 2 * n"),
    );
    const [{ name, description, inputSchema }] = server.tools;
    assert.deepEqual([name, description, inputSchema], ["double-it", "Doubles", input]);
    assert.equal((await server.call(name, { n: 2 })).content[0].text, "4");
    const refused = await server.call(name, { n: "2" });
    assert.deepEqual(
      [refused.isError, refused.content[0].text, refused.structuredContent.attestation.category],
      [true, "input.n: must be integer", "input_refused"],
    );
    const { value } =
      await server.run(`[Object.keys(tools), (await tools.double_it({ n: 3 })).output,
      await tools.draft({ n: 3 }).catch((error) => error.message)]`);
    assert.deepEqual(value, [
      ["double_it", "draft"],
      [{ type: "text", text: "6" }],
      "the program draft ended as approval_refused",
    ]);
  });

  const programWith = (fields) => [
    scratch.write("p.json", JSON.stringify(scratch.programOf({ "p.mjs": "1" }, fields))),
    "--root",
    scratch.root,
  ];

  it("refuses settings that it could not honour", async () => {
    for (const [flagsOf, message] of [
      [() => ["--config", pinnedAs("p", { referenceOnly: true })], /referenceOnly forbids/],
      [() => ["--config", pinnedAs("run_code")], /reserves that name/],
      [() => ["--evidence", scratch.path("e.jsonl")], /records only pinned programs/],
      [() => ["--approvers", scratch.path("approvers")], /apply only to programs/],
      [() => ["--config", pinnedAs("p"), "--code-tool", "absent"], /"absent" does not exist/],
      [() => programWith({ name: "two words" }), /its name must be a letter/],
      [() => programWith({ input: { type: "array" } }), /"type": "object"/],
      [() => programWith({ grants: { tools: ["absent"] } }), /needs the tool "absent"/],
    ]) {
      const { status, stderr } = await cli(["mcp", "--code", ...flagsOf()]);
      assert.equal(status, 2);
      assert.match(stderr, message);
    }
  });
});

describe("a request that is too long for sealrun mcp", () => {
  it("is answered by its own id, wherever that stands", async () => {
    const params = { id: 9, pad: "x".repeat(11 * 2 ** 20), inner: { id: 8 } };
    const input = [
      { jsonrpc: "2.0", id: "first", method: "tools/call", params },
      { method: "tools/call", params, id: 2, jsonrpc: "2.0" },
      { jsonrpc: "2.0", method: "notifications/x", params: { ...params, id: undefined, last: 1 } },
    ];
    const { stdout } = await cli(["mcp", "--code"], {
      input: input.map((each) => `${JSON.stringify(each)}\r\n`).join(""),
    });
    assert.deepEqual(
      jsonLines(stdout).map(({ id, error }) => [id, error.code]),
      ["first", 2, undefined].map((id) => [id, -32600]),
    );
  });
});

describe("connectMcp's tools", () => {
  const scratch = useScratch();

  it("give a job no result that misses the server's outputSchema", async () => {
    const outputSchema = { type: "object", properties: { n: { type: "number" } } };
    const tools = [{ name: "reply", inputSchema: { type: "object" }, outputSchema }];
    await using mcp = await connectMcp({ mcpServers: { s: testServer(scratch, { tools }).entry } });
    await using runtime = createRuntime({ tools: mcp.tools });
    const reply = (n) =>
      runtime.runCode(`await tools.mcp__s__reply({ content: [], structuredContent: { n: ${n} } })`);
    assert.equal((await reply("1")).value.structuredContent.n, 1);
    assert.match(
      (await reply('"01"')).error.message,
      /tool ran.*structuredContent\.n: must be number/,
    );
    const without = await runtime.runCode("await tools.mcp__s__reply({ content: [] })");
    assert.match(without.error.message, /tool ran.*structuredContent: is required/);
    const failed = await runtime.runCode(
      "await tools.mcp__s__reply({ content: [], isError: true })",
    );
    assert.equal(failed.value.isError, true);
  });

  it("have their input checked under runCode, and not in a raw cell", async () => {
    const inputSchema = { type: "object", required: ["id"] };
    const upstream = testServer(scratch, { tools: [{ name: "get", inputSchema }] });
    await using mcp = await connectMcp({ mcpServers: { s: upstream.entry } });
    await using runtime = createRuntime({ tools: mcp.tools });
    const code = "await tools.mcp__s__get({})";
    assert.match((await runtime.runCode(code)).error.message, /input\.id: is required/);
    assert.equal(upstream.got("tools/call").length, 0);
    assert.equal((await runtime.runRaw(code)).category, "completed");
    assert.equal(upstream.got("tools/call").length, 1);
  });
});
