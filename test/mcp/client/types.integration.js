import assert from "node:assert/strict";
import { join } from "node:path";
import { configFile, realServer, testServer } from "../../support/mcp.js";
import { CHECKOUT, cli, node } from "../../support/processes.js";
import { useScratch } from "../../support/scratch.js";

const CELL = `interface SealrunTools {}
interface McpResult<Structured = unknown> { structuredContent?: Structured }
declare const tools: SealrunTools;`;
const ESCAPE = '*/ }} declare const escaped: 1; /* "`${x}\\ \u2028\r\u202e\u001b\n// @ts-ignore';

describe("sealrun types", () => {
  const scratch = useScratch();

  /** A line of the program that starts with ! must be a type error, and no other. */
  async function check(servers, program, flags = []) {
    const { status, stdout, stderr } = await cli([
      "types",
      "--mcp",
      configFile(scratch, servers),
      ...flags,
    ]);
    assert.equal(status, 0, stderr);
    scratch.write("tools.d.ts", stdout);
    scratch.write("cell.d.ts", CELL);
    scratch.write("job.mts", program.replace(/^\s*!/gm, "// @ts-expect-error\n"));
    const compilerOptions = {
      strict: true,
      noEmit: true,
      types: [],
      lib: ["esnext"],
      module: "nodenext",
    };
    const project = scratch.write("tsconfig.json", JSON.stringify({ compilerOptions }));
    const tsc = await node([join(CHECKOUT, "node_modules/typescript/bin/tsc"), "-p", project]);
    assert.deepEqual([tsc.stdout, tsc.status], ["", 0]);
    return stdout;
  }

  function serving(schema, description) {
    const tools = [{ name: "f", description, inputSchema: { type: "object", ...schema } }];
    return { t: testServer(scratch, { tools }).entry };
  }

  it("types the real servers' inputs and results", () =>
    check(
      { files: realServer("filesystem", scratch.root), all: realServer("everything") },
      `const read = await tools.mcp__files__read_text_file({ path: "a", head: 1 });
       read.structuredContent?.content.toUpperCase();
       tools.mcp__all__get_tiny_image();
       !read.structuredContent?.contents;
       !tools.mcp__files__read_text_file();
       !tools.mcp__files__read_text_file({ path: "a", haed: 1 });
       !tools.mcp__all__get_sum({ a: 1, b: "2" });`,
    ));

  it("declares only the allowed tools", () =>
    check({ t: testServer(scratch).entry }, "tools.mcp__t__echo();\n!tools.mcp__t__die();", [
      "--allow-tool",
      "mcp__t__echo",
    ]));

  it("keeps descriptions, names and values as text", async () => {
    const properties = {
      [ESCAPE]: { description: ESCAPE, enum: [ESCAPE] },
      new: { const: { [ESCAPE]: -1 } },
    };
    const text = JSON.stringify(ESCAPE).replace("\u2028", "\\u2028");
    const declarations = await check(
      serving({ properties }, ESCAPE),
      `tools.mcp__t__f({ ${text}: ${text}, new: { ${text}: -1 } });
       !tools.mcp__t__f({ ${text}: "other" });
       !escaped;`,
    );
    assert.doesNotMatch(declarations, /[^\n -~]/);
  });

  it("types the fields of a condition, and notes what a type cannot hold", async () => {
    const properties = {
      kind: { enum: ["card", "bank"] },
      days: { type: "array", items: { type: "string", format: "date" }, maxItems: 3 },
    };
    const then = { properties: { iban: { type: "string" } }, required: ["iban"] };
    const declarations = await check(
      // oxlint-disable-next-line unicorn/no-thenable -- a keyword of JSON Schema
      serving({ properties, if: { properties: { kind: { const: "bank" } } }, then }),
      `tools.mcp__t__f({ kind: "bank", iban: "x", days: ["2026-01-01"] });
       !tools.mcp__t__f({ kind: "bank", iban: 1 });
       !tools.mcp__t__f({ days: [1] });`,
    );
    assert.match(declarations, /@maxItems 3.*@format "date"/s);
  });

  it("handles references, cycles, unions, tuples and what it does not know", () => {
    const to = (name) => ({ $ref: `#/$defs/${name}` });
    const [string, number] = [{ type: "string" }, { type: "integer" }];
    const $defs = {
      tree: { properties: { kids: { type: "array", items: to("tree") }, n: number } },
      json: {
        anyOf: [
          string,
          { type: "array", items: to("json") },
          { type: "object", additionalProperties: to("json") },
        ],
      },
      pair: { type: "array", prefixItems: [number, to("pair")], items: false, minItems: 1 },
      ping: { anyOf: [string, to("pong")] },
      pong: to("ping"),
      "a/b c": { type: ["string", "null"] },
    };
    const properties = {
      ...Object.fromEntries(["tree", "json", "pair", "ping"].map((name) => [name, to(name)])),
      maybe: to("a~1b%20c"),
      self: { $ref: "#" },
      lost: to("absent"),
      odd: { type: "decimal", not: string },
      both: {
        allOf: [{ properties: { a: string }, required: ["a"] }, { properties: { b: number } }],
      },
      open: { properties: { a: string }, additionalProperties: number },
      none: { enum: [] },
    };
    return check(
      serving({ $defs, properties }),
      `const f = tools.mcp__t__f;
       f({ tree: { kids: [{ kids: [{ n: 1 }] }] }, json: [{ a: ["b"] }], pair: [1, [2]], ping: 1 });
       f({ maybe: null, self: { self: {} }, lost: 1, odd: [], both: { a: "", b: 1 }, open: { a: "", z: 1 } });
       !f({ tree: { kids: [{ kids: [{ n: "1" }] }] } });
       !f({ json: [{ a: [1] }] });
       !f({ pair: [1, [2], 3] });
       !f({ maybe: 1 });
       !f({ self: { self: { maybe: 1 } } });
       !f({ both: { b: 1 } });
       !f({ none: 1 });`,
    );
  });
});
