// Runs one function in a cell with the web globals and in Node, for comparing their answers.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";
import { textsOf } from "../support/processes.js";

export const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: 1, numRuns });

/** The value of an expression, by Node. */
// oxlint-disable-next-line typescript/no-implied-eval -- the tests generate it
export const inNode = (source) => Function(`"use strict"; return (${source})`)();

/** The source of a value. */
export const { valueSource } = fc.letrec((tie) => {
  const text = fc.oneof(
    fc.string(),
    fc.string({
      unit: fc.constantFrom(...Array.from("ab '\"`\\\n\t\0\x7fé字😀${")),
      maxLength: 90,
      size: "max",
    }),
  );
  const key = fc.oneof(fc.stringMatching(/^[a-z_$]{1,9}$/), fc.string(), fc.nat(9).map(String));
  const some = (item) => fc.array(item, { maxLength: 5 });
  const value = tie("valueSource");
  const fields = some(fc.tuple(key, value)).map((pairs) =>
    pairs.map(([name, member]) => `[${JSON.stringify(name)}]: ${member}`).join(),
  );
  const leaf = fc.oneof(
    fc.oneof(text, fc.integer(), fc.nat(99), fc.boolean()).map((given) => JSON.stringify(given)),
    fc.double().map((number) => `Number("${number}")`),
    fc.bigInt().map((number) => `${number}n`),
    fc.nat().map((ms) => `new Date(${ms})`),
    fc.constantFrom("null", "undefined", "-0", "/a\\/b/gi", "new Date(NaN)", "[1,,,2,,]"),
  );
  const many = (item) => fc.array(item, { maxLength: 130, size: "max" });
  return {
    valueSource: fc.oneof(
      { maxDepth: 4, depthSize: "medium" },
      leaf,
      some(value).map((items) => `[${items.join()}]`),
      fields.map((members) => `({${members}})`),
      fields.map((members) => `({ __proto__: null, ${members}})`),
      fields.map((members) => `Object.assign(new (class Order {})(), { id: {${members}} })`),
      some(value).map((items) => `new Set([${items.join()}])`),
      some(fc.tuple(leaf, value)).map(
        (pairs) => `new Map([${pairs.map((pair) => `[${pair.join()}]`).join()}])`,
      ),
      value.map((member) => `((o) => (o.self = [o, o.member], o))({ member: ${member} })`),
      many(fc.nat(3000)).map((numbers) => `new Uint16Array([${numbers.join()}])`),
      many(fc.oneof(fc.nat(), fc.string({ maxLength: 7 }))).map((items) => JSON.stringify(items)),
    ),
  };
});

export function useWebCell() {
  let runtime;
  before(() => void (runtime = createRuntime({ globals: "web" })));
  after(() => runtime.close());

  async function run(source) {
    const lines = [];
    const result = await runtime.runRaw(source, { onNotification: (text) => lines.push(text) });
    assert.equal(result.category, "completed", result.error);
    return { lines, texts: textsOf(result) };
  }

  return {
    run,
    runtime: () => runtime,
    /** Each expression must give the same JSON in both. */
    async agrees(sources) {
      const { texts } = await run(
        sources.map((source) => `text(JSON.stringify([await (${source})]));`).join("\n"),
      );
      for (const [index, source] of sources.entries()) {
        const expected = JSON.parse(JSON.stringify([await inNode(source)]));
        assert.deepEqual(JSON.parse(texts[index]), expected, source);
      }
    },
  };
}
