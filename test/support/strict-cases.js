// The strict rules, as one table for every entry point. A case completes unless it has `ends`.
//   acts   The inputs that reached the tool `act`.
//   says   What the error of source text must say.
//   cause  What a local reference's cause must say too, since its error is only a category.
//   needs  "helpers" for a case that uses `text` and its kin, which a framework's code lacks.
//          "schemas" for one whose tools have them. A framework checks its own tools' schemas.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { jsonLines } from "./processes.js";

const PRELUDE = `const nap = (ms) => new Promise((wake) => setTimeout(wake, ms));
const act = (what) => tools.act({ what });`;

const fails = (source, says, rest) => ({ source, says, ends: "runtime_error", ...rest });
const breaks = (source, says, rest) => fails(source, says, { cause: says, ...rest });
const helpers = { needs: "helpers" };
const schemas = { needs: "schemas" };
const UNSEEN = /call 1, to \S*archive, failed.*isError/;
const TIMER = /timer.*[Aa]wait/;

const STRICT_CASES = {
  "finishes a main() that nobody awaits": {
    source:
      "async function main() { for (const who of await tools.list({})) await act(who) } main()",
    acts: ["ada", "bob", "cy"],
  },
  "fails with a main() that throws": fails(
    'async function main() { await act(1); throw new Error("no funds") } main()',
    /no funds/,
    { acts: [1], cause: /rejected, and nothing handled/ },
  ),
  "fails with a call that nobody hears fail": fails('tools.raise({ what: "data" })', /slow down/),
  "takes a rejection that is handled late": {
    source: 'const p = tools.raise({ what: "data" }); await act(1); await p.catch(() => act(2))',
    acts: [1, 2],
  },
  "fails if a call waits on a timer": breaks(
    "async function main() { for (const n of [1, 2, 3]) { await act(n); await nap(9e6) } } main()",
    TIMER,
    { acts: [1] },
  ),
  "fails if a call waits on several timers, and catches": breaks(
    "(async () => { await nap(9e6); await nap(9e6); try { await act(1) } catch {} })()",
    TIMER,
  ),
  "fails if a failure waits on a timer": breaks("nap(9e6).then(() => null.x)", TIMER),
  "fails if output waits on a timer": breaks('nap(9e6).then(() => text("late"))', TIMER, helpers),
  "fails if timers never stop": breaks("(async () => { for (;;) await nap(9e6) })()", TIMER),
  "does not wait for the timer of a race": {
    source: `const late = new Promise((_, fail) => setTimeout(() => fail(new Error("slow")), 9e6));
      await Promise.race([act(1), late, nap(9e6)])`,
    acts: [1],
  },
  "fails on a promise that nothing can settle": breaks(
    "await new Promise(() => {})",
    /nothing can settle/,
  ),
  "fails if exit() leaves a call open": breaks("tools.list({}); exit()", /exit\(\).*call/, helpers),
  "fails if exit() leaves a rejection": fails('Promise.reject(Error("no")); exit()', /no/, helpers),
  "lets exit() drop timers": { source: "nap(9e6).then(() => act(1)); exit()", ...helpers },

  "starts no call after a failure that it ignored": breaks(
    "await tools.archive({}); try { await act(1) } catch {}",
    UNSEEN,
  ),
  "does not end after a failure that it ignored": breaks("await tools.archive({})", UNSEEN),
  "does not exit after a failure that it ignored": breaks(
    "await tools.archive({}); exit()",
    UNSEEN,
    helpers,
  ),
  "does not take a failure's text for data": breaks(
    "await act((await tools.archive({})).content[0].text)",
    UNSEEN,
  ),
  "does not take a failure for an empty result": breaks(
    "await act((await tools.archive({})).structuredContent?.rows ?? [])",
    UNSEEN,
  ),
  "must look at each of its failures": breaks(
    "const [, second] = await Promise.all([tools.archive({}), tools.archive({})]); second.isError",
    UNSEEN,
  ),
  "goes on after it has tested isError": {
    source: `const { isError } = await tools.archive({}); await act(isError);
      await act("isError" in await tools.archive({}))`,
    acts: [true, true],
  },
  "goes on after it has found the first of several failures": {
    source: `const results = await Promise.all([tools.archive({}), tools.archive({})]);
      await act(results.some((result) => result.isError))`,
    acts: [true],
  },
  "goes on after it has printed a failure": {
    source: `text(await tools.archive({})); await act(1);
      content((await tools.archive({})).content); await act(2);
      text("Failed: " + (await tools.archive({})).content[0].text); await act(3)`,
    acts: [1, 2, 3],
    ...helpers,
  },
  "ends with a call whose result was lost": {
    source: "await act(1); await tools.lose({}).catch(() => {}); await act(2)",
    ends: "host_failure",
    acts: [1],
    says: /call 2.* may have happened/,
  },
  "reads whatever a tool throws": {
    source: `for (const what of ["data", "cycle", "request", "silent", "nothing"]) {
      await tools.raise({ what }).catch((error) => act(error.message ?? error)) }`,
    acts: [
      '{"status":429,"error":"slow down"}',
      '{"status":503}',
      `{"status":401,"error":{"message":"expired"},"body":"${"x".repeat(500)}…"}`,
      "AggregateError ECONNREFUSED: no route",
      "the tool failed, and gave no reason",
    ],
  },

  "sends no NaN": fails("await act({ olderThanDays: NaN })", /\.olderThanDays is NaN/),
  "sends no Map": fails("await act([new Map()])", /\.what\[0\] is a Map/),
  "sends no invalid date": fails('await act(new Date("x"))', /\.what is an invalid Date/),
  "sends no promise": fails("await act(nap(0))", /\.what is a Promise/),
  "takes no Set": fails('await tools.give({ what: "set" })', /tool ran.*\.ids is a Set/),
  "takes no NaN": fails('await tools.give({ what: "nan" })', /tool ran.*\.mean is NaN/),
  "prints no Map": fails("text({ totals: new Map() })", /\.totals is a Map/, helpers),
  "notifies of no Set": fails("notify(new Set())", /is a Set/, helpers),
  "stores no infinity": fails('store("k", [1 / 0])', /\[0\] is Infinity/, helpers),
  "sends no helper's source": fails("await act(`${text}`)", /text is a function/, helpers),
  "sends no helper's source, joined": fails('await act(content + "")', /content is a/, helpers),
  "sends no class's source": fails("await act(`${URL}/orders`)", /URL is a function/, helpers),
  "sends no object that hides its fields": fails(
    "await act(new (class { #cents = 1; get cents() { return this.#cents } })())",
    /\.what is an object that has only getters/,
  ),
  "keeps an error's message": {
    source: 'await act(new RangeError("r"))',
    acts: [{ name: "RangeError", message: "r" }],
  },
  "refuses a huge Buffer": {
    source: 'await tools.give({ what: "huge" }).catch(() => act(1))',
    ends: "limit_exceeded",
    says: /tool result limit/,
  },
  "takes an input that fits its schema": {
    source: 'await tools.refund({ amount: 140000.11, on: "2024-02-29" })',
    acts: [140_000.11],
    ...schemas,
  },
  "refuses a key that the schema does not list": fails(
    "await tools.refund({ amount: 1, dry_run: true })",
    /input\.dry_run: .*nearest is "dryRun"/,
    schemas,
  ),
  "refuses text that misses the schema's format": fails(
    'await tools.refund({ amount: 1, on: "2023-02-29" })',
    /input\.on: must have the format "date"/,
    schemas,
  ),
  "gets only the fields that a result's schema lists": {
    source: "await act(await tools.user({ credit: 12 }))",
    acts: [{ credit: 12 }],
    ...schemas,
  },
  "gets no result that misses its schema": fails(
    'await act(await tools.user({ credit: "012" }))',
    /the tool ran, but .*result\.credit: must be number/,
    schemas,
  ),
  "refuses a result that is huge once written out": {
    source: 'await tools.give({ what: "repeated" }).catch(() => act(1))',
    ends: "limit_exceeded",
    says: /tool result limit/,
  },
};

/**
 * Defines a test of each case. `run(source)` gives `{ category, error, cause }`, less what its entry
 * point does not tell: a framework has no categories, and a reference no error. `only` picks by name.
 */
export function itKeepsStrictRules(actsFile, run, { isFramework = false, only = /./ } = {}) {
  for (const [name, expected] of Object.entries(STRICT_CASES)) {
    if ((expected.needs && isFramework) || !only.test(name)) continue;
    it(name, async () => {
      fs.writeFileSync(actsFile(), "");
      // A model's last expression would be awaited.
      const told = await run(`${PRELUDE}\n${expected.source};\nvoid 0;`);
      const { ends = "completed", acts = [], says, cause } = expected;
      const shown = JSON.stringify(told);
      assert.deepEqual(jsonLines(fs.readFileSync(actsFile(), "utf8")), acts, shown);
      if ("category" in told) assert.equal(told.category, ends, shown);
      if ("error" in told && says) assert.match(told.error ?? "", says);
      if ("error" in told && !says) assert.equal(told.error, undefined);
      if ("cause" in told && cause) assert.match(told.cause ?? "", cause);
    });
  }
}

/** Points the tools at a file for the enclosing `describe`, here and in the commands that it starts. */
export function useActsFile(scratch) {
  const actsFile = () => scratch.path("acts.jsonl");
  before(() => (process.env.ACTS = actsFile()));
  after(() => delete process.env.ACTS);
  return actsFile;
}
