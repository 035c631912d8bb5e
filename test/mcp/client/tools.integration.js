import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { createRuntime } from "sealrun";
import { connectMcp } from "sealrun/mcp";
import { realServer, testServer } from "../../support/mcp.js";
import { isAlive, start, textsOf, until } from "../../support/processes.js";
import { useScratch } from "../../support/scratch.js";

describe("MCP servers as tools", () => {
  const scratch = useScratch();
  let runtime;
  before(() => (runtime = createRuntime({ root: scratch.root })));
  after(() => runtime.close());

  const run = ({ tools }, source, options) =>
    runtime.run(scratch.program("job.mjs", source), { tools, ...options });
  async function valueOf(mcp, expression) {
    const result = await run(mcp, `text(JSON.stringify(await (${expression})))`);
    assert.equal(result.attestation.category, "completed");
    return JSON.parse(textsOf(result)[0]);
  }
  const connect = (server, options) => connectMcp({ mcpServers: { t: server.entry } }, options);
  const failure = (text) => ({ content: [{ type: "text", text }], isError: true });

  describe("real servers", () => {
    it("reads and writes through server-filesystem, whose refusal is a result", async () => {
      const path = scratch.write("files/a.txt", "één");
      const files = realServer("filesystem", scratch.path("files"));
      await using mcp = await connectMcp({ mcpServers: { files } });
      const call = (tool, input) =>
        valueOf(mcp, `tools.mcp__files__${tool}(${JSON.stringify(input)})`);
      assert.deepEqual((await call("read_text_file", { path })).structuredContent, {
        content: "één",
      });
      await call("write_file", { path, content: "two" });
      assert.equal(scratch.read("files/a.txt"), "two");
      assert.equal(
        (await call("write_file", { path: scratch.path("b"), content: "" })).isError,
        true,
      );
      assert.ok(!existsSync(scratch.path("b")));
    });

    async function checkEverything(mcp) {
      const { output } = await run(
        mcp,
        `content((await tools.mcp__all__get_sum({ a: 2, b: 3 })).content);
         image((await tools.mcp__all__get_tiny_image()).content.find((b) => b.type === "image"));`,
      );
      assert.match(output[0].text, /2 and 3 is 5/);
      assert.match(JSON.stringify(output[1]), /data:image\/png;base64,/);
    }

    it("calls server-everything over stdio", async () => {
      await using mcp = await connectMcp({ mcpServers: { all: realServer("everything") } });
      await checkEverything(mcp);
    });

    it("calls server-everything over HTTP, and ends the run when it dies", async () => {
      // It would listen on every address, and cannot tell which port it got.
      const onLoopback = `import { Server } from "node:net";
        const { listen } = Server.prototype;
        Server.prototype.listen = function () {
          return listen.call(this, 0, "127.0.0.1", () => console.log("port", this.address().port));
        };`;
      const { command, args } = realServer("everything", "streamableHttp");
      const server = start(command, ["--import", scratch.write("bind.mjs", onLoopback), ...args]);
      try {
        const [, port] = await until(() => /port (\d+)\n/.exec(server.printed.stdout));
        const all = { type: "http", url: `http://127.0.0.1:${port}/mcp` };
        await using mcp = await connectMcp({ mcpServers: { all } });
        await checkEverything(mcp);
        const result = await run(
          mcp,
          `const slow = tools.mcp__all__trigger_long_running_operation({ duration: 600, steps: 1 });
           await tools.mcp__all__echo({ message: "" });
           notify("under way");
           text((await slow).isError);`,
          { onNotification: () => server.child.kill("SIGKILL") },
        );
        assert.deepEqual([result.category, result.output], ["host_failure", []]);
      } finally {
        server.child.kill("SIGKILL");
      }
    });
  });

  it("sends the configured headers, and reports a refusal briefly with its status", async () => {
    let seen;
    await using server = createServer((request, response) => {
      seen = request.headers.authorization;
      response.writeHead(403).end("not you".padEnd(100_000, "!"));
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    const url = `http://127.0.0.1:${server.address().port}/`;
    const web = { url, headers: { Authorization: "Bearer x" } };
    await assert.rejects(
      connectMcp({ mcpServers: { web } }),
      /"web" did not start: HTTP 403.*not you!{1,500}$/,
    );
    assert.equal(seen, "Bearer x");
  });

  it("gathers every page, and names tools as Codex 0.177.3 does", async () => {
    const serving = (...tools) => testServer(scratch, { tools }).entry;
    const mcpServers = {
      "my-srv": serving("a", "b", "c.d", "e", "_f-$~"),
      d_: serving("9x"),
      none: testServer(scratch, { faults: ["toolless"] }).entry,
    };
    await using mcp = await connectMcp({ mcpServers });
    const names = ["__a", "__b", "__c_d", "__e", "_f___"].map((tool) => `mcp__my_srv${tool}`);
    assert.deepEqual(await valueOf(mcp, "Object.keys(tools)"), [...names, "mcp__d_9x"]);
    assert.equal(await valueOf(mcp, "ALL_TOOLS[2].description"), "Does c.d.");
    const { content } = await valueOf(mcp, "tools.mcp__my_srv__c_d()");
    assert.deepEqual(JSON.parse(content[0].text), { name: "c.d", input: {} });
  });

  it("refuses an endless list, and ends one whose last page repeats", async () => {
    await assert.rejects(
      connect(testServer(scratch, { faults: ["endless"] })),
      /did not terminate/,
    );
    await using mcp = await connect(testServer(scratch, { faults: ["circular"] }));
    assert.deepEqual(mcp.tools, {});
  });

  it("gives results and failures the shapes that Codex gives them", async () => {
    await using mcp = await connect(testServer(scratch));
    const reply = { content: [], structuredContent: { a: 1 }, isError: false };
    const sent = JSON.stringify({ ...reply, _meta: { secret: 1 }, extra: 1 });
    assert.deepEqual(await valueOf(mcp, `tools.mcp__t__reply(${sent})`), reply);
    assert.deepEqual(
      await valueOf(mcp, "tools.mcp__t__throw()"),
      failure("tool call error: t/throw: out of order"),
    );
    for (const input of ['"x"', "null", "[]"]) {
      const raw = await runtime.runRaw(`await tools.mcp__t__echo(${input})`, { tools: mcp.tools });
      assert.match(raw.error, /expects a JSON object/);
      assert.match(
        await valueOf(mcp, `tools.mcp__t__echo(${input}).catch(String)`),
        /input: must be object/,
      );
    }
  });

  it("gives no result for the open and later calls of a server that dies", async () => {
    const [t, other] = [testServer(scratch).entry, testServer(scratch).entry];
    await using mcp = await connectMcp({ mcpServers: { t, other } });
    const journal = scratch.path("died.jsonl");
    const source = `await tools.mcp__t__echo();
      text((await Promise.all([tools.mcp__t__hang(), tools.mcp__t__die()])).map((each) => each.isError))`;
    const { category, cause, output } = await run(mcp, source, { journal });
    assert.deepEqual([category, output], ["host_failure", []]);
    assert.match(cause, /^call 2, to tools.mcp__t__hang, has no result.*exited with status 1$/);
    await assert.rejects(runtime.resume(journal, { tools: mcp.tools }), {
      code: "outcome_unknown",
      message: /happened:\n {2}call 2: .*\n {2}call 3: .*$/,
    });
    assert.equal((await run(mcp, "await tools.mcp__t__echo()")).category, "host_failure");
    assert.equal((await valueOf(mcp, "tools.mcp__other__echo()")).isError, undefined);
    const raw = await runtime.runRaw("text(await tools.mcp__t__echo())", { tools: mcp.tools });
    assert.deepEqual(
      JSON.parse(textsOf(raw)[0]),
      failure("tool call error: t/echo: it exited with status 1"),
    );
  });

  it("says that a call to a dead server was not sent, and resumes it with no doubt", async () => {
    await using dead = await connect(testServer(scratch));
    await run(dead, "await tools.mcp__t__die()");
    const journal = scratch.path("unsent.jsonl");
    const { category, cause } = await run(dead, "await tools.mcp__t__echo()", { journal });
    assert.deepEqual(
      [category, cause],
      [
        "host_failure",
        "call 1, to tools.mcp__t__echo, was not sent: t/echo: it exited with status 1",
      ],
    );
    const server = testServer(scratch);
    await using mcp = await connect(server);
    assert.equal((await runtime.resume(journal, { tools: mcp.tools })).category, "completed");
    assert.equal(server.got("tools/call").length, 1);
  });

  it("keeps a tool whose schema has a misspelt keyword", async () => {
    const inputSchema = { type: "object", properties: { n: { maximun: 1 } } };
    await using mcp = await connect(testServer(scratch, { tools: [{ name: "a", inputSchema }] }));
    const { content } = await valueOf(mcp, "tools.mcp__t__a({ n: 2 })");
    assert.deepEqual(JSON.parse(content[0].text).input, { n: 2 });
  });

  it("ends a model's code too if a program that it called lost a result", async () => {
    await using mcp = await connect(testServer(scratch));
    const grants = { tools: ["mcp__t__die"] };
    const program = scratch.programOf({ "p.mjs": "await tools.mcp__t__die()" }, { grants });
    const tools = { job: runtime.asTool(program, { tools: mcp.tools }) };
    const { category } = await runtime.runCode("tools.job().catch(() => {})", { tools });
    assert.equal(category, "host_failure");
  });

  it("tells the server of a cancelled call, and goes on using it", async () => {
    const server = testServer(scratch);
    await using mcp = await connect(server);
    const controller = new AbortController();
    const running = run(mcp, "await tools.mcp__t__hang()", { signal: controller.signal });
    const { id } = await until(() => server.got("tools/call")[0]);
    controller.abort();
    assert.equal((await running).attestation.category, "cancelled");
    const { params } = await until(() => server.got("notifications/cancelled")[0]);
    assert.equal(params.requestId, id);
    assert.equal((await valueOf(mcp, "tools.mcp__t__echo()")).isError, undefined);
  });

  it("sends a call only when `approve` answers true while its cell lives", async () => {
    const server = testServer(scratch);
    let answer;
    await using mcp = await connect(server, { approve: (...args) => answer(...args) });
    for (const verdict of [false, undefined, "yes"]) {
      answer = () => verdict;
      const denial = failure("the call to mcp__t__echo was not approved");
      assert.deepEqual(await valueOf(mcp, "tools.mcp__t__echo()"), denial);
    }
    answer = () => Promise.reject(new Error("no approver"));
    await assert.rejects(run(mcp, "await tools.mcp__t__echo().catch(text)"), /no approver/);

    const controller = new AbortController();
    answer = async (_, { signal }) => {
      setImmediate(() => controller.abort());
      await once(signal, "abort");
      return true;
    };
    await run(mcp, "await tools.mcp__t__echo()", { signal: controller.signal });

    answer = (call) => {
      assert.deepEqual(call, { name: "mcp__t__echo", server: "t", tool: "echo", input: { n: 1 } });
      return true;
    };
    await valueOf(mcp, "tools.mcp__t__echo({ n: 1 })");
    assert.deepEqual(
      server.got("tools/call").map(({ params }) => params.arguments),
      [{ n: 1 }],
    );
  });

  it("gives distinct names distinct keys, whatever their order and their rivals", async () => {
    async function keysOf(...tools) {
      await using mcp = await connect(testServer(scratch, { tools }));
      const keys = {};
      for (const key of Object.keys(mcp.tools)) {
        keys[JSON.parse((await valueOf(mcp, `tools.${key}()`)).content[0].text).name] = key;
      }
      return keys;
    }
    const names = ["查询订单", "取消订单", "a-b", "a_b"];
    const keys = await keysOf(...names);
    assert.deepEqual(Object.keys(keys), names);
    assert.deepEqual(await keysOf(...names.toReversed()), keys);
    assert.deepEqual(await keysOf("取消订单"), { 取消订单: keys.取消订单 });
    const alone = { ...(await keysOf("查询SKU")), ...(await keysOf("删除SKU")) };
    assert.notEqual(alone.查询SKU, alone.删除SKU);
    assert.deepEqual(await keysOf("查询SKU", "删除SKU"), alone);

    await using mcp = await connect(testServer(scratch, { tools: ["取消订单"] }));
    for (const grant of [keys.查询订单, "mcp__t__查询订单", "mcp__t____"]) {
      const program = scratch.programOf({ "p.mjs": "1" }, { grants: { tools: [grant] } });
      assert.equal((await runtime.run(program, { tools: mcp.tools })).category, "policy_refused");
    }
  });

  it("keeps only the allowed tools", async () => {
    const server = testServer(scratch, { tools: ["a-b", "a_b", "c"] });
    await assert.rejects(connect(server, { allow: ["c"] }), /"c" does not exist.*mcp__t__c/);
    assert.ok(!isAlive(await server.pid()));
    await assert.rejects(connect(server, { allow: "mcp__t__c" }), TypeError);
    await assert.rejects(connect(server, { alow: [] }), TypeError);
    for (const allow of [["mcp__t__c"], []]) {
      await using mcp = await connect(server, { allow });
      assert.deepEqual(Object.keys(mcp.tools), allow);
    }
  });

  it("ends every server when one does not start", async () => {
    const [good, mute] = [
      testServer(scratch),
      testServer(scratch, { faults: ["mute", "stubborn"] }),
    ];
    const waitForBoth = 'until [ -s "$0" ] && [ -s "$1" ]; do sleep 0.05; done; exit 7';
    const bad = {
      command: "sh",
      args: ["-c", waitForBoth, good.entry.env.LOG, mute.entry.env.LOG],
    };
    await assert.rejects(connectMcp({ mcpServers: { good: good.entry, mute: mute.entry, bad } }), {
      code: "unavailable",
      message: 'MCP server "bad" did not start: it exited with status 7',
    });
    assert.deepEqual([await good.pid(), await mute.pid()].filter(isAlive), []);
    await assert.rejects(connect({ entry: { command: scratch.path("absent") } }), /absent ENOENT/);
    await assert.rejects(connect({ entry: { command: "sh", cwd: scratch.path("no") } }), /"cwd"/);
  });
});
