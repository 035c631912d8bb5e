// The checker of JSON Schema, through a runtime's tools. strict-cases.js has every entry point.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";
import { Ajv2020 } from "ajv/dist/2020.js";
import * as fc from "fast-check";
import { createRuntime, defineTool } from "sealrun";
import { stub } from "sinon";
import * as v from "valibot";
import { z } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod/v3";
import { checkJson, vetSchema } from "../../dist/schema/check.js";
import { useScratch } from "../support/scratch.js";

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
    ...["example", "title", "properties"].map((name) => [
      {
        $ref: `#/components/schemas/${name}`,
        components: { schemas: { [name]: { ...string, nullable: true } } },
      },
      ["", null],
      [1],
    ]),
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

  it("logs nothing for a hostname that it cannot decode", async () => {
    const log = stub(console, "log");
    const isValid = await fits({ format: "hostname" }, "xn--X").finally(() => log.restore());
    assert.deepEqual([isValid, log.args], [false, []]);
  });

  it("is refused in a tool for a slip that would turn a check off", async () => {
    const components = { schemas: { A: { ...string, maxlength: 1 } } };
    for (const [tool, says] of [
      [
        { inputSchema: object({ n: { maximun: 1 } }) },
        /"inputSchema.properties.n.maximun".*"maximum"/,
      ],
      [{ inputSchema: object({}, { requried: ["a"] }) }, /nearest is "required"/],
      [
        { inputSchema: { $ref: "#/components/schemas/A", components } },
        /A.maxlength".*"maxLength"/,
      ],
      [{ outputSchema: { type: "object", propertis: { a: string } } }, /nearest is "properties"/],
      [{ outputSchema: { type: "array", item: string } }, /"outputSchema.item".*"items"/],
      [{ inputSchema: object({ n: z.number().max(5) }) }, /properties.n" is a library's schema/],
      [{ inputSchema: object({ n: { anyOf: [v.number()] } }) }, /anyOf.0" is a library's schema/],
      [{ input_schema: string }, /"input_schema" is not an option.*inputSchema/],
      [{ outputschema: string }, /"outputschema" is not an option.*outputSchema/],
    ]) {
      assert.throws(() => defineTool(Object.assign({ run() {} }, tool)), says);
      await assert.rejects(call(tool, {}), says);
    }
  });

  it("may have a generator's own words, as a plain tool may have its own members", async () => {
    const words = { id: "n", in: "query", note: "…", types: ["number"], "x-nullable": true };
    const item = { ...number, ...words, format: "decimal", exampleSetFlag: true };
    const properties = { item, other: z.toJSONSchema(z.string()) };
    const components = { schemas: { Item: number } };
    const inputSchema = object(properties, { components, propertyOrder: ["item"] });
    const tool = { inputSchema, id: 1, name: "f", title: "F" };
    assert.equal(await call(tool, { item: 1, other: "" }), "ran");
    assert.match(await call(tool, { item: "" }), /item: must be number/);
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
      ["a pattern", { ...a, patternProperties: { "^x_": {} } }, { a: 1, x_a: 1 }, { A: 1 }],
      [
        "a pattern alone",
        { type: "object", patternProperties: { "^x_": {} } },
        { x_a: 1 },
        { a: 1 },
      ],
      ["a condition", { ...a, if: { required: ["b"] }, else: a }, { a: 1 }, { b: 1 }],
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

    const run = (input) => input;

    it("takes any key for a loose object", async () => {
      for (const inputSchema of [
        v.looseObject({ a: v.number() }),
        z.looseRecord(z.string().regex(/^a/), z.number()),
      ]) {
        assert.deepEqual(await call({ inputSchema, run }, { a: 1, b: 2 }), { a: 1, b: 2 });
      }
    });

    it("refuses a key that its library would drop", async () => {
      const [id, idOfV] = [{ id: z.string() }, { id: v.string() }];
      const old = z3.object({ id: z3.string(), dryRun: z3.boolean().default(false) });
      const small = z.object({ ...id, dry_run: z.number().refine((n) => n < 5) });
      const input = { id: "A", dry_run: 5 };
      for (const inputSchema of [
        old,
        old.transform((parsed) => parsed.id),
        mini.object({ id: mini.string() }),
        z.object({ id: z.string().meta({ required: true }) }),
        z.union([z.object(id), z.object({ ...id, dry_run: z.number() })]),
        z.union([small, z.object(id)]),
        v.union([v.object(idOfV), v.object({ ...idOfV, dry_run: v.number() })]),
      ]) {
        assert.match(await call({ inputSchema }, input), /input\.dry_run: would be dropped/);
        assert.equal(await call({ inputSchema }, { id: "A" }), "ran");
      }
      const inputSchema = z3.object({ all: z3.array(old) }).transform(({ all }) => ({ rows: all }));
      assert.match(await call({ inputSchema }, { all: [input] }), /all\.0\.dry_run: would be/);
      assert.match(await call({ inputSchema: old }, input), /nearest is "dryRun"/);
      const rows = [...Array.from({ length: 12_000 }, () => ({ id: "A" })), input];
      const list = mini.array(mini.object({ id: mini.string() }));
      assert.match(await call({ inputSchema: list }, rows), /12000\.dry_run: would be/);
    });

    it("lets a transform rename a key, use it up, or pass a part on", async () => {
      const input = { id: "A", old: { deep: 1 } };
      const rename = ({ old, ...rest }) => ({ ...rest, fresh: old });
      const renamed = { id: "A", fresh: { deep: 1 } };
      const of = (lib) => lib.object({ id: lib.string(), old: lib.object({ deep: lib.number() }) });
      for (const [inputSchema, value] of [
        [of(z).transform(rename), renamed],
        [of(z3).transform(rename), renamed],
        [v.pipe(of(v), v.transform(rename)), renamed],
        [z3.preprocess(rename, z3.object({ id: z3.string(), fresh: z3.any() })), renamed],
        [of(z).transform(({ id }) => ({ id })), { id: "A" }],
        [z.any().transform((all) => ({ all })), { all: input }],
      ]) {
        assert.deepEqual(await call({ inputSchema, run }, input), value);
      }
      const describeKey = (given) => Object.getOwnPropertyDescriptor(given, "id");
      assert.deepEqual(
        await call({ inputSchema: z.any(), run: describeKey }, input),
        describeKey(input),
      );
    });

    it("takes bytes only for an object that lists no fields", async () => {
      async function send(inputSchema, argument) {
        const tools = { f: { inputSchema, run: () => "ran" } };
        return (await runtime.runCode(`await tools.f(${argument}).catch(String)`, { tools })).value;
      }
      const [bytes, field] = ['Buffer.from("hi")', "{ a: new Uint8Array(1) }"];
      for (const schema of [
        a,
        { ...a, additionalProperties: false },
        z.object({ a: z.number().optional() }),
      ]) {
        assert.match(await send(schema, bytes), /input: must be an object, and not bytes$/);
      }
      assert.match(await send(object({ a }), field), /input\.a: must be an object, and not bytes$/);
      assert.equal(await send(object({ a: { type: "object" } }), field), "ran");
      assert.equal(await send(z.object({ a: z.instanceof(Uint8Array) }), field), "ran");
    });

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

  it("gives the code no key that only a condition names, or that matches no pattern", async () => {
    // oxlint-disable-next-line unicorn/no-thenable -- it is JSON Schema's keyword
    const when = (condition, then) => ({ if: condition, then });
    const run = () => ({ id: "A", card: "4111", x_a: 1, c: { n: 1, password: "x" } });
    for (const [rest, shown] of [
      [{ patternProperties: { "^x_": {} } }, { x_a: 1 }],
      [when({ required: ["card"] }, { required: ["id"] }), {}],
      [{ if: object({ card: string }, { additionalProperties: true }) }, {}],
      [when({}, object({ c: object({ n: number }) })), { c: { n: 1 } }],
      [{ dependentSchemas: { id: object({ c: object({ n: number }) }) } }, { c: { n: 1 } }],
    ]) {
      const outputSchema = object({ id: string }, rest);
      assert.deepEqual(await call({ outputSchema, run }, {}), { id: "A", ...shown });
    }
  });

  it("quotes a rejected result only to the application", async () => {
    const misfit = "the tool ran, but its result does not fit its outputSchema: result.card:";
    for (const [outputSchema, says] of [
      [v.object({ card: v.number() }), `${misfit} expected number`],
      [z3.object({ card: z3.enum(["a"]) }), `${misfit} is not valid`],
      [
        z.object({ card: z.string().transform((text) => JSON.parse(text)) }),
        "the tool ran, but its outputSchema threw an error",
      ],
    ]) {
      let cause;
      const onToolCall = ({ error }) => (cause = error.cause);
      const tool = { outputSchema, run: () => ({ card: "no. 4111" }) };
      assert.equal(await call(tool, {}, { onToolCall }), says);
      assert.match([cause].flat()[0].message, /4111/);
    }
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

    // Each would outlast the test if it ran in the application's thread.
    for (const [name, inputSchema, input] of [
      ["a pattern", { ...string, pattern: "^(a+)+$" }, `${"a".repeat(60)}!`],
      [
        "a pattern of keys",
        { additionalProperties: false, patternProperties: { "^([a-z0-9]+_?)+$": string } },
        { [`${"a".repeat(60)}!`]: "" },
      ],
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

    it("has no field that only a condition names", () => {
      const declared = declare(object({ n: number }, { if: { required: ["card"] } }));
      assert.match(declared, /{ n\?: number; }/);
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
