// Text from outside stays text in sealrun's own messages.
import assert from "node:assert/strict";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createCodeTool } from "sealrun/ai";
import { visibleText } from "../../dist/plumbing/terminal.js";
import { configFile, testServer } from "../support/mcp.js";
import { CHECKOUT, cli } from "../support/processes.js";
import { useScratch } from "../support/scratch.js";

const TRICK = "\u001b[2J\u009bA\r\b\u202e\u2028\nsealrun: forged\r\nsealrun: forged";

function assertIsText(printed) {
  assert.match(printed, /\\u001b\[2J.*forged/s);
  assert.doesNotMatch(printed, /[^\n -~]|^sealrun: forged/m);
}

describe("outside text", () => {
  const scratch = useScratch();
  const job = (source) => scratch.write("job.mjs", source);
  const withServer = (entry) => ["--mcp", configFile(scratch, { t: entry })];
  let server;
  before(async () => {
    server = createServer((_request, response) => response.writeHead(500).end(TRICK));
    await once(server.listen(0, "127.0.0.1"), "listening");
  });
  after(() => server.close());

  const COMMANDS = {
    "an MCP server's error": () => [
      "types",
      ...withServer({ url: `http://127.0.0.1:${server.address().port}/mcp` }),
    ],
    "a tool's name in a process warning": () => [
      "exec",
      job(""),
      ...withServer({ ...testServer(scratch, { tools: ["echo"] }).entry, disabledTools: [TRICK] }),
    ],
    "a tool's error that ends a program": () => [
      "exec",
      job("await tools.fail();"),
      "--tools",
      scratch.write("tools.mjs", `export function fail() { throw ${JSON.stringify(TRICK)}; }`),
    ],
    "an error that begins as a line of ours": () => [
      "exec",
      job(`throw ${JSON.stringify(`sealrun: forged${TRICK}`)};`),
    ],
    "a file's name in an error": () => ["exec", TRICK],
    "a file's name on stdout": () => ["build", job("1"), "--root", ".", "--out", TRICK + ".json"],
    "a program's field": () => {
      const program = { ...scratch.programOf({ "a.mjs": "1" }), [TRICK]: 1 };
      return ["verify", scratch.write("a.json", JSON.stringify(program)), "--root", "."];
    },
    "a file's name that is taken for a flag": () => ["verify", "a.json", `--${TRICK}`],
  };

  for (const [name, argsOf] of Object.entries(COMMANDS)) {
    it(`stays text as ${name}`, async () => {
      const { stdout, stderr } = await cli(argsOf(), { cwd: scratch.root });
      assertIsText(stdout + stderr);
    });
  }

  it("stays text in a warning of sealrun/ai", async () => {
    const journal = () => assert.fail(TRICK);
    const warned = once(process, "warning");
    const tool = createCodeTool({ tools: {}, toolApproval: {}, journal });
    await assert.rejects(tool.execute({ code: "1" }, {}));
    assertIsText((await warned)[0].message);
  });

  it("has one way into a process warning", () => {
    const files = fs.globSync("src/**/*.ts", { cwd: CHECKOUT });
    const warns = (path) => fs.readFileSync(join(CHECKOUT, path), "utf8").includes("emitWarning(");
    assert.deepEqual(files.filter(warns), ["src/plumbing/terminal.ts"]);
  });

  it("is untouched as a program's own output", async () => {
    const { stdout } = await cli(["exec", job(`text(${JSON.stringify(TRICK)});`)]);
    assert.equal(stdout, `${TRICK}\n`);
  });

  it("leaves a message of several lines readable", async () => {
    const reference = JSON.stringify(scratch.program("a.mjs", "1"));
    scratch.write("a.mjs", "22");
    const { stderr } = await cli(["verify", "-", "--root", scratch.root], { input: reference });
    assert.match(stderr, /size check\n {2}expected: 1 bytes\n {2}found: {4}2 bytes\n {2}fix: /);
  });

  it("keeps the value of JSON, such as an evidence line that could not be written", () => {
    const value = { programName: `${TRICK}\u{e0041}` };
    assert.deepEqual(JSON.parse(visibleText(JSON.stringify(value))), value);
  });
});
