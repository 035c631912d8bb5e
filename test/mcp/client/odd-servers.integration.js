import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { connectMcp } from "sealrun/mcp";
import { callOf, testServer, useWarnings } from "../../support/mcp.js";
import { useScratch } from "../../support/scratch.js";

describe("a stdio MCP server that bends the protocol", () => {
  const scratch = useScratch();
  const warnings = useWarnings();
  const connect = (options) =>
    connectMcp({ mcpServers: { t: testServer(scratch, options).entry } });

  it("keeps each tool that has a name usable under runCode, and warns", async () => {
    const $defs = { a: { properties: { n: { type: "number" } } } };
    const odd = {
      ref: { inputSchema: { $ref: "#/$defs/a", $defs } },
      dangling: { inputSchema: { $ref: "#/nowhere" } },
      circular: { inputSchema: { $ref: "#" } },
      empty: { inputSchema: {} },
      absent: {},
      text: { inputSchema: { type: "string" } },
      malformed: { inputSchema: { type: "object", properties: [], required: true } },
      nulls: { inputSchema: { type: "object", required: null }, description: null, title: null },
      extras: { inputSchema: { type: "object" }, outputSchema: 1, description: 2, annotations: 3 },
    };
    const named = Object.entries(odd).map(([name, tool]) => ({ name, ...tool }));
    await using mcp = await connect({ tools: [...named, "empty", {}, null], faults: ["nulls"] });
    await using runtime = createRuntime({ tools: mcp.tools });
    const { value, error } = await runtime.runCode(`
      const results = await Promise.all(Object.values(tools).map((tool) => tool({ n: 1 })));
      const refusal = await tools.mcp__t__ref({ n: "x" }).catch(String);
      return { names: results.map(({ content }) => JSON.parse(content[0].text).name), refusal };`);
    assert.deepEqual(value?.names, Object.keys(odd), JSON.stringify(error));
    assert.match(value.refusal, /input\.n: must be number/);
    for (const name of ["ref", "circular", "absent", "text", "malformed", "extras"]) {
      assert.match(warnings(), new RegExp(`the tool "${name}"`));
    }
    assert.match(warnings(), /"empty" is listed twice[^]*has no name/);
  });

  it("does not take an answer to a notification for a call's", async () => {
    await using mcp = await connect({ tools: ["echo"], faults: ["answers-notifications"] });
    assert.deepEqual(Object.keys(mcp.tools), ["mcp__t__echo"]);
  });

  const content = [{ type: "text", text: 'a "}" b' }];
  const result = JSON.stringify({ content });
  const reply = `{"jsonrpc":"2.0","id":ID,"result":${result}}`;
  const other = '{"jsonrpc":"2.0","id":ID,"result":{"content":[]}}';

  async function printAll(cases, check) {
    const printing = Object.entries(cases).map(async ([name, pieces]) => {
      await using mcp = await connect({ tools: ["print", "echo"] });
      check(await callOf(mcp, "print", { pieces }).catch((error) => error), name);
      assert.equal((await callOf(mcp, "echo")).isError, undefined, name);
    });
    await Promise.all(printing);
  }

  it("finds a reply among other output", async () => {
    const cases = {
      "text before": [`loading {1/2}...${reply}\n`],
      "text after": [`${reply}done\n`],
      "no newline": [reply],
      "many lines": [`${reply.replaceAll(",", ",\n  ").replace("{", "{\n  ")}\n`],
      "a batch": [`[${reply}]\n`],
      "odd keys": [`{"id":"ID","error":null,"result":${result}}\n`],
      "a slow line": [reply.slice(0, 40), 700, `${reply.slice(40)}\n`],
      "a log of another reply": [`upstream said ${other}\n${reply}\n`],
      "logs with an id": [
        '{"id":ID,"result":{"rows":3}}\n{"id":ID,"error":"slow"}\n{"id":"job","error":"slow"}\n',
        800,
        `${reply}\n`,
      ],
      "logs that are cut short": [`sent ${other.slice(0, -5)}\n`, 1200, `${reply}\n`],
    };
    await printAll(cases, (got, name) => assert.deepEqual(got, { content }, name));
    assert.match(warnings(), /not on a line of its own/);
  });

  it("fails a call whose reply cannot be read", async () => {
    const cases = {
      "not JSON": ['{"jsonrpc":"2.0","id":ID,"result":{"n":NaN}}\n'],
      "cut short": ['{"result":{"content":[\n'],
      "cut before its result": ['{"jsonrpc":"2.0","id":ID,"resu\n'],
      "data in place of content": ['{"jsonrpc":"2.0","id":ID,"result":{"rows":[1]}}\n'],
      "content that is no list": ['{"jsonrpc":"2.0","id":ID,"result":{"content":5}}\n'],
      "no result": ['{"jsonrpc":"2.0","id":ID,"result":null}\n'],
      "an odd error": ['{"jsonrpc":"2.0","id":ID,"error":"no"}\n'],
      "no id": ['{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"what?"}}\n'],
      "a wrong id": [`${reply.replace("ID", "999")}\n`],
    };
    await printAll(cases, (got, name) => {
      assert.equal(got.code, "outcome_unknown", name);
      assert.match(got.message, /cannot be read, and the call may have run|Invalid result/, name);
    });
  });
});
