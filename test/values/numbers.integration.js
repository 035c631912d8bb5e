import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";
import { connect } from "sealrun/client";
import { connectMcp } from "sealrun/mcp";
import { parseStore } from "../../dist/host/service.js";
import { quoteInexactNumbers } from "../../dist/plumbing/exact-numbers.js";
import { CLI, cli, startCli, textsOf } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const EXACT = `0 0.1 1.50 1e21 1E+23 5e-324 0e999 9007199254740991 -9007199254740992
  100000000000000000000 0.10000000000000001 2.9802322387695312e-08 1.7976931348623157e308`.split(
  /\s+/,
);
const TOO_LARGE = `1234567890123456789 -9007199254740993 1234567890123456800 1152921504606846976
  1e999 -1e999 9007199254740993.0`.split(/\s+/);
const FRACTIONS = ["1e-999", "900719925474099.37", "0.33333333333333333333", "33.3333333333333333"];
const INEXACT = [...TOO_LARGE, ...FRACTIONS];

describe("numbers that JavaScript cannot hold", () => {
  const scratch = useScratch();

  it("leaves alone any double that JavaScript prints, and any digits in a string", async () => {
    const double = fc.double({ noNaN: true, noDefaultInfinity: true });
    const string = fc.string({ unit: fc.constantFrom('"', "\\", " ", INEXACT[0]) });
    for (const [value, text] of await fc.sample(fc.tuple(double, string), {
      seed: 1,
      numRuns: 5000,
    })) {
      const kept = `${value.toExponential()},${value.toExponential(16)},${JSON.stringify(text)}`;
      assert.equal(quoteInexactNumbers(`[${kept},1e999]`), `[${kept},"1e999"]`);
    }
  });

  it("refuses them in --store, and in a limit", async () => {
    const exec = (...flags) => cli(["exec", "-", ...flags], { input: `text(load("id"))` });
    for (const literal of [INEXACT[0], "1e999"]) {
      const { status, stdout, stderr } = await exec("--store", `id={"a":[${literal}]}`);
      assert.deepEqual([status, stdout], [2, ""]);
      assert.match(stderr, new RegExp(`number ${literal} exactly. Put it in quotes`));
    }
    const { stdout } = await exec("--store", `id=["${INEXACT[0]}",0.1,1e21]`);
    assert.equal(stdout, `["${INEXACT[0]}",0.1,1e+21]\n`);
    const limit = await exec("--timeout-ms", "9007199254740993");
    assert.deepEqual([limit.status, /whole number/.test(limit.stderr)], [2, true]);
  });

  it("refuses them in a store from the wire, which takes all that JSON.stringify writes", () => {
    for (const literal of [INEXACT[0], "1e999"]) {
      assert.throws(() => parseStore(`{"id":${literal}}`), {
        code: "invalid_request",
        message: /in quotes/,
      });
    }
    assert.deepEqual(parseStore(JSON.stringify({ size: 2 ** 60 })), { size: 2 ** 60 });
  });

  it("refuses NaN and the infinities in the library's and the client's store", async () => {
    await using runtime = createRuntime({ root: scratch.root });
    await using host = await connect({
      protocol: "framed",
      command: process.execPath,
      args: [CLI, "host", "--root", scratch.root],
    });
    await using session = runtime.openSession({ store: { a: [null, 1] } });
    for (const number of [NaN, Infinity, -Infinity]) {
      const refusal = { name: "TypeError", message: new RegExp(`"a".* is ${number}`) };
      assert.throws(() => session.store.set("a", { b: [number] }), refusal);
      assert.throws(() => runtime.openSession({ store: { a: number } }), refusal);
      assert.throws(() => host.openSession({ store: { a: number } }), refusal);
    }
    assert.deepEqual(session.store.get("a"), [null, 1]);
  });

  describe("in sealrun mcp", () => {
    function settings(property) {
      const reference = scratch.program("echo.mjs", `text(load("input"))`);
      scratch.write("echo.ref", JSON.stringify(reference));
      const toml = `root = "."\n[programs.echo]\ndescription = ""\nreference = "echo.ref"
        inputSchema = { type = "object", properties = { id = { ${property} } } }`;
      return ["mcp", "--config", scratch.write("sealrun.toml", toml)];
    }

    it("refuses them as arguments, and goes on serving", async () => {
      const { child: server, done } = startCli(settings(""), { input: null });
      const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
      let id = 0;
      async function ask(method, params) {
        server.stdin.write(
          `{"jsonrpc":"2.0","id":${++id},"method":"${method}","params":${params}}\n`,
        );
        const answer = JSON.parse((await lines.next()).value);
        assert.equal(answer.id, id);
        return answer;
      }
      const call = (literal) =>
        ask("tools/call", `{"_meta":{"at":1e999},"name":"echo","arguments":{"id":[${literal}]}}`);
      try {
        const clientInfo = { name: "test", version: "0" };
        const hello = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo };
        await ask("initialize", JSON.stringify(hello));
        for (const literal of INEXACT) {
          const { error } = await call(literal);
          assert.ok(error.message.includes(`${literal} exactly. Put it in quotes`), error.message);
        }
        const { result } = await call(EXACT.join());
        assert.deepEqual(JSON.parse(result.content[0].text), { id: EXACT.map(Number) });
      } finally {
        server.stdin.end();
      }
      assert.equal((await done).status, 0);
    });

    it("refuses them in a schema of the settings file", async () => {
      for (const property of [`const = ${INEXACT[0]}`, "maximum = inf", "const = 1e999"]) {
        const { status, stderr } = await cli(settings(property), { input: "" });
        assert.equal(status, 2, property);
        assert.match(stderr, /losslessly|is Infinity/);
      }
    });
  });

  describe("in an MCP result", () => {
    /** No SDK can write these numbers, so the server's answers are text. */
    function answer({ id, method, params }, numbers) {
      const schema = `{"type":"object","properties":{"id":{"maximum":9223372036854775807}}}`;
      const result = {
        initialize: `{"protocolVersion":"${params?.protocolVersion}","capabilities":{"tools":{}},
          "serverInfo":{"name":"test","version":"0"}}`,
        "tools/list": `{"tools":[{"name":"get","inputSchema":${schema},"outputSchema":${schema}}]}`,
        "tools/call": `{"content":[{"type":"text","text":"é\\" 1e999"}],
          "structuredContent":{"numbers":[${numbers}]}}`,
      }[method];
      return `{"jsonrpc":"2.0","id":${id},"result":${result}}`;
    }
    const numbers = [...EXACT, ...INEXACT].join();

    async function check(server) {
      await using mcp = await connectMcp({ mcpServers: { t: server } });
      await using runtime = createRuntime({ tools: mcp.tools });
      const result = await runtime.runRaw(`text(await tools.mcp__t__get())`);
      assert.deepEqual(JSON.parse(textsOf(result)[0]), {
        content: [{ type: "text", text: 'é" 1e999' }],
        structuredContent: {
          numbers: [...EXACT.map(Number), ...TOO_LARGE, ...FRACTIONS.map(Number)],
        },
      });
    }

    async function checkOverHttp(type, frame) {
      await using server = createServer(async (request, response) => {
        const message = request.method === "POST" ? await json(request) : {};
        if (message.id === undefined) {
          return void response.writeHead(message.method ? 202 : 405).end();
        }
        response.writeHead(200, { "content-type": type });
        for (const byte of Buffer.from(frame(answer(message, numbers)))) {
          response.write(Buffer.of(byte));
          await setImmediate();
        }
        response.end();
      });
      await once(server.listen(0, "127.0.0.1"), "listening");
      await check({ url: `http://127.0.0.1:${server.address().port}/` });
    }

    it("delivers the digits of integers, and rounds fractions, over stdio", async () => {
      const source = `import { createInterface } from "node:readline";
        console.log("a line that is not JSON");
        for await (const line of createInterface({ input: process.stdin })) {
          const message = JSON.parse(line);
          if ("id" in message) console.log((${answer})(message, "${numbers}").replaceAll("\\n", ""));
        }`;
      await check({ command: process.execPath, args: [scratch.write("server.mjs", source)] });
    });

    it("delivers them in a JSON response", () => checkOverHttp("application/json", String));

    for (const end of ["\n", "\r\n", "\r"]) {
      it(`delivers them in an event stream whose lines end with ${JSON.stringify(end)}`, () =>
        checkOverHttp("Text/Event-Stream; charset=utf-8", (text) =>
          [': a "comment', ...text.split("\n").map((line) => `data:${line}`), "", ": end"].join(
            end,
          ),
        ));
    }
  });
});
