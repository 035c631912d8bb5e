import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { stringify } from "smol-toml";
import {
  CHECKOUT,
  CLI,
  cli,
  isAlive,
  endLines,
  until,
  templatesOf,
} from "../../support/processes.js";
import { sha256, useScratch } from "../../support/scratch.js";

const SOURCES = {
  greet: `text("hello " + load("input").name); text(await tools.shout("x"));`,
  media: `image("data:image/png;base64,AAAA"); image("data:image/svg+xml,<svg/>");`,
  long: `image("data:" + "a".repeat(200_000) + ",x"); image("data:a/b;c=d;base64,AAAA");`,
  fail: `text("before"); throw new Error("secret");`,
  hang: `notify("waiting"); await new Promise((wake) => setTimeout(wake, 9e6));`,
  large: `text("x".repeat(6e6));`,
  tampered: `text(1000);`,
};

const NAME_SCHEMA = {
  type: "object",
  properties: { name: { type: "string" }, on: { type: "string", format: "date" } },
  required: ["name"],
  additionalProperties: false,
};

describe("sealrun mcp", () => {
  const scratch = useScratch();

  function configure(programs) {
    return scratch.write("sealrun.toml", stringify({ root: ".", programs }));
  }

  function pinned(name, inputSchema) {
    scratch.write(`${name}.ref`, JSON.stringify(scratch.program(`${name}.mjs`, SOURCES[name])));
    return { description: `Runs ${name}`, reference: `${name}.ref`, inputSchema };
  }

  async function connect(...args) {
    const client = new Client({ name: "test", version: "0" });
    const command = { command: process.execPath, args: [CLI, "mcp", ...args], stderr: "ignore" };
    const transport = new StdioClientTransport(command);
    await client.connect(transport);
    return Object.assign(client, {
      pid: transport.pid,
      [Symbol.asyncDispose]: () => client.close(),
    });
  }

  const evidence = () => endLines(scratch.read("evidence.jsonl"));

  it("sends an image only once with --no-structured-content", async () => {
    const config = configure({ media: pinned("media") });
    await using client = await connect("--config", config, "--no-structured-content");
    const result = await client.callTool({ name: "media", arguments: {} });
    assert.equal(result.structuredContent, undefined);
    assert.deepEqual(result.content[0], { type: "image", mimeType: "image/png", data: "AAAA" });
    assert.equal(JSON.parse(result.content.at(-1).text).attestation.category, "completed");
  });

  describe("serving", () => {
    let client;
    beforeEach(async () => {
      const programs = Object.fromEntries(Object.keys(SOURCES).map((name) => [name, pinned(name)]));
      const config = configure({ ...programs, greet: pinned("greet", NAME_SCHEMA) });
      const tools = scratch.write(
        "tools.mjs",
        `export const shout = (text) => (console.log("not protocol"), text.toUpperCase());`,
      );
      const log = scratch.write("evidence.jsonl", "");
      client = await connect("--config", config, "--tools", tools, "--evidence", log);
    });
    afterEach(() => client.close());
    const call = (name, input, options) => client.callTool({ name, arguments: input }, options);

    it("lists the programs, and nothing that takes source", async () => {
      const { tools } = await client.listTools();
      assert.deepEqual(
        tools.map(({ name }) => name),
        Object.keys(SOURCES),
      );
      assert.deepEqual([tools[0].description, tools[0].inputSchema], ["Runs greet", NAME_SCHEMA]);
      await assert.rejects(call("exec", { source: "text(1)" }), /not found/);
    });

    it("passes arguments as data, and returns the output and the attestation", async () => {
      const name = '"); text("injected';
      const { content, structuredContent, isError } = await call("greet", { name });
      const { output, attestation } = structuredContent;
      assert.deepEqual(
        output.map(({ text }) => text),
        [`hello ${name}`, "X"],
      );
      assert.deepEqual([isError, attestation.parserInputSha256], [false, sha256(SOURCES.greet)]);
      assert.deepEqual(content, [
        ...output,
        { type: "text", text: JSON.stringify({ attestation }) },
      ]);
      assert.deepEqual(
        evidence().map((line) => [line.pinName, line.requestedSha256, line.attestation]),
        [["greet", sha256(SOURCES.greet), attestation]],
      );
    });

    it("runs nothing on arguments that miss the schema", async () => {
      const wrong = [{}, { name: 1 }, { name: "a", more: 1 }, { name: "a", on: "Monday" }];
      for (const [name, input] of [...wrong.map((each) => ["greet", each]), ["fail", { a: 1 }]]) {
        const { isError, content } = await call(name, input);
        assert.equal(isError, true);
        assert.match(content[0].text, /validation error/);
      }
      assert.deepEqual([evidence(), templatesOf(client.pid)], [[], []]);
    });

    it("refuses a file that changed after it was pinned", async () => {
      fs.writeFileSync(scratch.path("tampered.mjs"), "text(9000);");
      const { isError, structuredContent } = await call("tampered");
      assert.deepEqual([isError, structuredContent.output], [true, []]);
      assert.equal(structuredContent.attestation.category, "digest_mismatch");
    });

    it("reports a failure by its category alone", async () => {
      const result = await call("fail");
      assert.deepEqual([result.isError, result.content[0].text], [true, "before"]);
      assert.equal(result.structuredContent.attestation.category, "runtime_error");
      assert.doesNotMatch(JSON.stringify(result), /secret/);
    });

    it("carries base64 media as media, and other media as text", async () => {
      assert.deepEqual((await call("media")).content.slice(0, 2), [
        { type: "image", mimeType: "image/png", data: "AAAA" },
        { type: "text", text: "data:image/svg+xml,<svg/>" },
      ]);
    });

    it("gives the attestation of a result that is too large to send", async () => {
      const { isError, content } = await call("large", {});
      assert.equal(isError, true);
      assert.match(content[0].text, /ran and ended as completed.*too large to send/);
      assert.equal(JSON.parse(content[1].text).attestation.category, "completed");
      assert.equal((await call("greet", { name: "Ada" })).isError, false);
    });

    it("is not stalled by a long media type", async () => {
      const { content } = await call("long", {}, { timeout: 10_000 });
      assert.equal(content[0].type, "text");
      assert.deepEqual(content[1], { type: "image", mimeType: "a/b", data: "AAAA" });
    });

    it("reports progress, and cancels the cell with the call", async () => {
      const controller = new AbortController();
      const onprogress = ({ message }) => controller.abort(message);
      await assert.rejects(call("hang", {}, { signal: controller.signal, onprogress }), /waiting/);
      assert.equal((await until(() => evidence()[0])).attestation.category, "cancelled");
    });

    for (const [how, end] of [
      ["its client leaves", () => client.close()],
      ["it is terminated", () => process.kill(client.pid, "SIGTERM")],
    ]) {
      it(`records a running cell, and exits, when ${how}`, async () => {
        await new Promise((onprogress) => void call("hang", {}, { onprogress }).catch(() => {}));
        await end();
        await until(() => !isAlive(client.pid));
        const [{ attestation }] = evidence();
        assert.equal(attestation.category, "cancelled");
        assert.equal(attestation.parserInputSha256, sha256(SOURCES.hang));
      });
    }
  });

  it("does not take an inherited property for an argument", async () => {
    const schema = {
      type: "object",
      properties: { valueOf: { type: "string" } },
      required: ["toString"],
    };
    await using client = await connect("--config", configure({ a: pinned("tampered", schema) }));
    const fails = async (input) => (await client.callTool({ name: "a", arguments: input })).isError;
    assert.deepEqual([await fails({ toString: "" }), await fails({ valueOf: "" })], [false, true]);
  });

  it("serves the example configuration", async () => {
    fs.cpSync(join(CHECKOUT, "examples"), scratch.path("examples"), { recursive: true });
    const job = scratch.path("examples/jobs/invoice.mjs");
    fs.chmodSync(job, 0o644);
    const config = ["--config", scratch.path("examples/sealrun.toml")];
    scratch.write("examples/invoice.ref", (await cli(["pin", job, ...config])).stdout);
    await using client = await connect(...config, "--tools", join(CHECKOUT, "examples/tools.js"));
    const { content } = await client.callTool({ name: "invoice", arguments: { customer: "acme" } });
    assert.equal(content[0].text, "acme: 2 orders, 238.00 with tax");
  });

  for (const [fault, programs, message] of [
    ["no program", () => ({}), /nothing to serve/],
    ["a bad name", () => ({ "a b": pinned("fail") }), /programs\.a b.*must be a letter/],
    ["a name that the schema would drop", () => ({ constructor: pinned("fail") }), /no key may be/],
    ["a name that every object has", () => ({ toString: pinned("fail") }), /name is reserved/],
    [
      "a keyword of one library alone",
      () => ({ a: pinned("fail", { type: "object", $async: true }) }),
      /"input\.\$async" is no keyword/,
    ],
    ["no reference", () => ({ a: { description: "" } }), /programs\.a\.reference" is missing/],
    [
      "a malformed reference",
      () => ({ a: { description: "", reference: scratch.write("bad.ref", "{}") } }),
      /program "a": the reference is malformed/,
    ],
    [
      "a schema of no object",
      () => ({ a: pinned("fail", { type: "string" }) }),
      /inputSchema\.type": must be "object"/,
    ],
    [
      "a misspelt keyword",
      () => ({ a: pinned("fail", { type: "object", requierd: ["b"] }) }),
      /program "a".*"input\.requierd" is no keyword. The nearest is "required"/,
    ],
  ]) {
    it(`does not start with ${fault}`, async () => {
      const { status, stdout, stderr } = await cli(["mcp", "--config", configure(programs())]);
      assert.match(stderr, message);
      assert.deepEqual([status, stdout], [2, ""]);
    });
  }
});
