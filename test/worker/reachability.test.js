import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRuntime } from "sealrun";

const PROGRAM = readFileSync(new URL("reachability-cell.js", import.meta.url), "utf8");

/** Members that only an object of isolated-vm, of the engine, of the guest or of Node would have. */
const PRIVATE_KEYS = `applySync applySyncPromise derefInto copyInto getSync release createContext
  install start resume shrink isFulfilled send terminate
  engine ask limits callback due
  process require Buffer dlopen`.split(/\s+/);
/** Keys that the guest sets, or that isolated-vm reads from its options. */
const TRAPS = `0 1 2 then resolve reject position timeout arguments result copy reference promise
  externalCopy transferIn`.split(/\s+/);

/** The guest supplies these to Uint8Array on Node 24. */
const BYTE_METHOD = /^(to|from|setFrom)(Hex|Base64)\(/;

const VANTAGES = [
  "module",
  "toJSON",
  "toString",
  "valueOf",
  "getter",
  "proxy",
  "timer",
  "tool result",
  "tool error",
  "settled",
  "import",
];

/**
 * The interfaces of whatwg-url have an `install`, and the classes of @noble/hashes a `process`. The
 * cell's global object has a `Buffer` of its own. Node's would be counted as of another realm.
 */
const isWebNamesake = (key, siblings) =>
  (key === "Buffer" && siblings.includes("yield_control")) ||
  (key === "install" && siblings.includes("isImpl")) ||
  (key === "process" && siblings.includes("roundClean"));

const WEB_VANTAGES = ["format", "inspect", "clone", "microtask", "interval", "listener"];

function describeReach(globals, vantages, namesakes = () => false) {
  let report;

  before(async () => {
    const tools = { echo: (input) => input, fail: () => Promise.reject(new Error("no")) };
    await using runtime = createRuntime({ tools, globals });
    await using session = runtime.openRawSession({ store: { traps: [...PRIVATE_KEYS, ...TRAPS] } });
    const { category, error } = await session.run(PROGRAM);
    assert.equal(category, "completed", error);
    report = session.store.get("report");
  });

  it("is searched from inside every kind of callback", () => {
    assert.deepEqual(new Set(report.vantages), new Set(vantages));
    assert.ok(report.keyLists.flat().includes("getThis"), "no call site was walked");
  });

  it("holds no private object, and none of another realm", () => {
    assert.deepEqual(
      report.keyLists.filter((keys) =>
        keys.some((key) => PRIVATE_KEYS.includes(key) && !namesakes(key, keys)),
      ),
      [],
    );
    assert.equal(report.foreignCount, 0);
  });

  it("gains no nameless or bound native function, which is what the engine's are", () => {
    const gained = report.functions.filter(
      ({ isGained, source }) => isGained && source.includes("[native code]"),
    );
    assert.deepEqual(
      gained.filter(({ name }) => name === "" || name.startsWith("bound ")),
      [],
    );
  });

  it("names no file of the host's in a stack trace", () => {
    assert.deepEqual(
      report.files.filter((file) => /\/|^node:/.test(file)),
      [],
    );
  });

  return () => report;
}

describe("what a cell can reach", () => {
  const reportOf = describeReach("codex", VANTAGES);

  it("holds no JavaScript function but the helpers and its own", () => {
    const report = reportOf();
    const known = [PROGRAM, ...report.helpers];
    const strangers = report.functions.filter(
      ({ source }) =>
        !source.includes("[native code]") &&
        !BYTE_METHOD.test(source) &&
        !known.some((text) => text.includes(source)),
    );
    assert.deepEqual(strangers, []);
  });
});

describe("what a cell with the web globals can reach", () => {
  const reportOf = describeReach("web", [...VANTAGES, ...WEB_VANTAGES], isWebNamesake);

  it("gains no function that passes a library's name or a message to the engine", () => {
    const { functions } = reportOf();
    assert.ok(
      functions.some(({ name }) => name === "AbortSignal"),
      "no library was walked",
    );
    assert.deepEqual(
      functions.filter(({ isGained, source }) => isGained && /\.(send|ask|load)\(/.test(source)),
      [],
    );
  });
});
