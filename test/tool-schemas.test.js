// The checker of JSON Schema, through a runtime's tools. strict-cases.js has every entry point.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";
import { Ajv2020 } from "ajv/dist/2020.js";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";
import * as v from "valibot";
import { z } from "zod";
import { checkJson, vetSchema } from "../dist/schema/check.js";
import { useScratch } from "./support/scratch.js";

const fits = async (schema, value) =>
  (await checkJson(schema, value, "standard")).issues.length === 0;
const [string, number] = [{ type: "string" }, { type: "number" }];
const object = (properties, rest) => ({ type: "object", properties, ...rest });

describe("a JSON Schema", () => {
  const scratch = useScratch();
  let runtime;
  before(() => (runtime = createRuntime({ root: scratch.root })));
  after(() => runtime.close());

  /** Gives what the tool `f` returns to the code, or the message of its rejection. */
  async function call(tool, input, options) {
    const code = `await tools.f(${JSON.stringify(input)}).catch((error) => error.message)`;
    const tools = { f: { run: () => "ran", ...tool } };
    const { value, category } = await runtime.runCode(code, { tools, ...options });
    return value ?? category;
  }

  for (const [schema, valid, invalid] of [
    [{ multipleOf: 0.01 }, [140_000.11, 0.07, 1e21], [0.015, 0.1 + 0.2]],
    [{ multipleOf: 2 ** 30 }, [2 ** 31, 0], [2 ** 30 + 1]],
    [{ pattern: "^[\\w-.]+$" }, ["a-b.c"], ["a/b"]],
    [{ pattern: "^\\p{L}\\_{$" }, ["é_{"], ["1_{"]],
    [{ $ref: "#/$defs/a", nullable: true, $defs: { a: string } }, [null, ""], [1]],
    [{ ...string, enum: ["a"], nullable: true }, [null, "a"], ["b"]],
    [{ minimum: 0, exclusiveMinimum: true }, [0.1], [0]],
    [{ maximum: 0, exclusiveMaximum: false }, [0], [0.1]],
    [{ items: [string], additionalItems: false }, [["a"]], [[1], ["a", "b"]]],
    [{ dependencies: { a: ["b"] } }, [{ a: 1, b: 1 }, {}], [{ a: 1 }]],
    [{ format: "date" }, ["2024-02-29"], ["2023-02-29", "soon"]],
    [{ $schema: "http://json-schema.org/draft-07/schema#", format: "uuid" }, [1], ["1"]],
    [{ required: ["toString"] }, [{ toString: 1 }], [{}]],
  ]) {
    it(`judges as ${JSON.stringify(schema)} says`, async () => {
      for (const value of valid) {
        assert.equal(await fits(schema, value), true, JSON.stringify(value));
      }
      for (const value of invalid) {
        assert.equal(await fits(schema, value), false, JSON.stringify(value));
      }
    });
  }

  it("judges as Ajv does, where Ajv is right", async () => {
    const key = fc.constantFrom("a", "b");
    const size = fc.nat(2);
    const json = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom(null, true, 0, 1, 1.5, "", "a"),
        fc.array(tie("value"), { maxLength: 3 }),
        fc.dictionary(key, tie("value"), { noNullPrototype: true }),
      ),
    })).value;
    const schemas = fc.letrec((tie) => {
      const [one, many] = [tie("schema"), fc.array(tie("schema"), { minLength: 1, maxLength: 2 })];
      const leaves = {
        type: fc.constantFrom("object", "array", "integer", "string"),
        const: json,
        required: fc.uniqueArray(key),
        minimum: size,
        maxItems: size,
        uniqueItems: fc.boolean(),
      };
      const branches = { anyOf: many, oneOf: many, allOf: many, not: one, items: one };
      const fields = { properties: fc.dictionary(key, one), additionalProperties: one };
      const some = (keywords) =>
        fc
          .subarray(Object.entries(keywords), { minLength: 1, maxLength: 3 })
          .chain((chosen) => fc.record(Object.fromEntries(chosen)));
      return { schema: fc.oneof({ maxDepth: 2 }, some(leaves), some({ ...branches, ...fields })) };
    }).schema;
    const ajv = new Ajv2020({ strict: false, validateSchema: false });
    const verdicts = new Set();
    const agrees = async (schema, values) => {
      const validate = ajv.compile(schema);
      for (const value of values) {
        verdicts.add(validate(value));
        assert.equal(await fits(schema, value), validate(value));
      }
    };
    await fc.assert(fc.asyncProperty(schemas, fc.array(json), agrees), { seed: 1, numRuns: 100 });
    assert.equal(verdicts.size, 2);
  });

  it("fetches nothing that a $ref names", async () => {
    let requests = 0;
    const server = createServer((_, response) => (requests++, response.end("{}")));
    await once(server.listen(0, "127.0.0.1"), "listening");
    await using _ = server;
    const file = pathToFileURL(scratch.write("any.schema.json", "{}")).href;
    for (const $ref of [`http://127.0.0.1:${server.address().port}/a.json`, file, "a.json"]) {
      assert.match(await call({ inputSchema: { $ref } }, 1), /refers to .*, which is not in it/);
    }
    assert.equal(requests, 0);
  });

  it("is refused for a keyword that would check nothing", async () => {
    for (const [schema, says] of [
      [object({ n: { ...number, max: 1 } }), /"input\.properties\.n\.max" .* nearest is "maximum"/],
      [{ ...string, format: "datetime" }, /nearest is "date-time"/],
      [{ ...number, maximum: "5" }, /must be a number/],
      [object({ n: "number" }), /must be a schema/],
      [{ $schema: "http://json-schema.org/draft-07/schema#", prefixItems: [] }, /not in draft-07/],
    ]) {
      await assert.rejects(vetSchema(schema), says);
    }
    await vetSchema(object({ max: { ...number, "x-unit": "cm", title: "Most" } }));
  });

  describe("of a tool's input", () => {
    const [a, b] = [object({ a: number }), object({ b: number })];
    for (const [name, inputSchema, taken, refused] of [
      ["an object", a, { a: 1 }, { a: 1, A: 1 }],
      ["an item", { type: "array", items: a }, [{ a: 1 }], [{ a: 1 }, { b: 1 }]],
      ["all of two", { allOf: [a, b] }, { a: 1, b: 1 }, { a: 1, c: 1 }],
      [
        "a union's branch",
        {
          anyOf: [
            { ...a, required: ["a"] },
            { ...b, required: ["b"] },
          ],
        },
        { b: 1 },
        { b: 1, c: 1 },
      ],
      [
        "an object that allows more",
        object({ a }, { additionalProperties: true }),
        { z: 1 },
        { a: { z: 1 } },
      ],
      ["an object of no fields", object({}), {}, { a: 1 }],
      [
        "zod's object",
        z.object({ a: z.number(), b: z.looseObject({}) }),
        { a: 1, b: { c: 1 } },
        { a: 1, b: {}, c: 1 },
      ],
      ["valibot's object", v.object({ a: v.number() }), { a: 1 }, { a: 1, c: 1 }],
    ]) {
      it(`refuses a key that ${name} does not list`, async () => {
        assert.equal(await call({ inputSchema }, taken), "ran");
        assert.match(await call({ inputSchema }, refused), /is not a field of this tool/);
      });
    }

    it("is not checked in a raw cell, unless defineTool made the tool", async () => {
      const tools = { f: { inputSchema: a, outputSchema: number, run: () => "ran" } };
      const { output } = await runtime.runRaw('text(await tools.f({ a: "", b: 1 }))', { tools });
      assert.equal(output[0].text, "ran");
    });
  });

  it("gives the code a result as its schema parses it", async () => {
    const run = () => [{ amount: "12", passwordHash: "x" }];
    const outputSchema = z.array(z.object({ amount: z.coerce.number() }));
    assert.deepEqual(await call({ outputSchema, run }, {}), [{ amount: 12 }]);
    const listed = { type: "array", items: object({ amount: string }) };
    assert.deepEqual(await call({ outputSchema: listed, run }, {}), [{ amount: "12" }]);
    const numbers = z.array(z.object({ amount: z.number() }));
    assert.match(await call({ outputSchema: numbers, run }, {}), /tool ran, .*result\.0\.amount/);
  });

  describe("that is slow to check", () => {
    const branch = (op) => object({ left: { $ref: "#" }, op: { const: op } });
    const tree = Array(40)
      .fill()
      .reduce((left) => ({ left, op: "c" }), 1);

    it("takes time in proportion to the value", async () => {
      const inputSchema = { anyOf: [number, branch("a"), branch("b"), branch("c")] };
      assert.equal(await call({ inputSchema }, tree), "ran");
      const rows = Array.from({ length: 12_000 }, (_, id) => ({ id }));
      assert.equal(await fits({ uniqueItems: true }, rows), true);
      assert.equal(await fits({ uniqueItems: true }, [...rows, { id: 7 }]), false);
    });

    // Either would outlast the test if it ran in the application's thread.
    for (const [name, inputSchema, input] of [
      ["a pattern", { ...string, pattern: "^(a+)+$" }, `${"a".repeat(60)}!`],
      [
        "a union",
        { anyOf: [number, branch("a"), branch("c")], unevaluatedProperties: false },
        tree,
      ],
    ]) {
      it(`ends with its run, for ${name}`, async () => {
        const signal = AbortSignal.timeout(300);
        assert.equal(await call({ inputSchema }, input, { signal }), "cancelled");
      });
    }
  });

  describe("as a declaration", () => {
    const declare = (inputSchema) =>
      runtime.describeTools({ f: { inputSchema, run() {} } }).replace(/[\s*]+/g, " ");

    it("tells what a type cannot", () => {
      const declared = declare(
        object(
          {
            n: { type: "integer", default: 20, minimum: 1, maximum: 100 },
            on: { ...string, format: "date" },
            note: { anyOf: [{ ...string, description: "For the payer" }, { type: "null" }] },
          },
          JSON.parse('{ "if": { "required": ["on"] }, "then": { "required": ["reason"] } }'),
        ),
      );
      assert.match(declared, /@integer @default 20 @minimum 1 @maximum 100 \/ n\?: number/);
      assert.match(declared, /@format "date" \/ on\?: string/);
      assert.match(declared, /For the payer \/ note\?: \(string \| null\)/);
      assert.match(declared, /@then {"required":\["reason"]}.* reason\?: unknown/);
    });

    it("ends for an object that contains itself, and checks it too", async () => {
      const node = object({ n: number });
      Object.assign(node.properties, { left: node, right: node });
      assert.match(declare(node), /type (\S+) = { n\?: number; left\?: \1; right\?: \1; }/);
      assert.match(
        await call({ inputSchema: node }, { left: { n: "" } }),
        /left\.n: must be number/,
      );
    });

    it("grows with the length of a chain of allOf", () => {
      const links = Array.from({ length: 4000 }, (_, at) => [
        at,
        { allOf: [{ $ref: `#/$defs/${at + 1}` }, object({ [`f${at}`]: { ...number } })] },
      ]);
      const declared = declare({ $ref: "#/$defs/0", $defs: Object.fromEntries(links) });
      assert.match(declared, /f3999\?: number/);
      assert.ok(declared.length < 4000 * 100);
    });
  });
});
