import assert from "node:assert/strict";
import * as fc from "fast-check";
import { sample, useWebCell, valueSource } from "./web-oracle.js";

/** All of a clone that a program could tell, with which objects are the same. */
function describeClone(original) {
  const ids = new Map();
  function walk(value) {
    if (Object(value) !== value) return [typeof value, Object.is(value, -0) ? "-0" : String(value)];
    if (ids.has(value)) return ids.get(value);
    ids.set(value, ids.size);
    const parts = [
      value.constructor?.name,
      Object.entries(value).map(([key, at]) => [key, walk(at)]),
    ];
    if (value instanceof Map || value instanceof Set) parts.push([...value].map(walk));
    else if (value instanceof Error) parts.push(value.name, value.message, walk(value.cause));
    else if (value instanceof ArrayBuffer) {
      parts.push([...new Uint8Array(value)], value.maxByteLength);
    } else if (ArrayBuffer.isView(value)) {
      parts.push(value.byteOffset, value.byteLength, walk(value.buffer));
    } else if (Array.isArray(value)) parts.push(value.length);
    else if (value instanceof RegExp) parts.push(String(value), value.lastIndex);
    else if (typeof value.valueOf === "function" && value.valueOf() !== value) {
      parts.push(walk(value.valueOf()));
    }
    return parts;
  }
  try {
    return [walk(structuredClone(original)), walk(original)];
  } catch (error) {
    return [error.name, error instanceof DOMException];
  }
}

function playEvents(steps) {
  const seen = [];
  const target = new EventTarget();
  const controllers = [new AbortController(), new AbortController(), new AbortController()];
  const signals = controllers.map(({ signal }) => signal);
  const acts = [
    () => {},
    (event) => event.preventDefault(),
    (event) => event.stopImmediatePropagation(),
    (event) => target.removeEventListener(event.type, listeners[0]),
  ];
  const listeners = acts.map((act, index) => (event) => {
    seen.push([index, event.type, event.target === target, event.defaultPrevented]);
    act(event);
  });
  listeners.push({ handleEvent: () => seen.push("object") });
  for (const { kind, type, one, other, flag, capture } of steps) {
    const [listener, signal] = [listeners[one % 5], signals[other % signals.length]];
    if (kind === "add") target.addEventListener(type, listener, { once: flag, capture });
    if (kind === "remove") target.removeEventListener(type, listener, { capture });
    if (kind === "bind") target.addEventListener(type, () => seen.push(["bound", one]), { signal });
    if (kind === "abort") controllers[one % 3].abort(flag ? other : undefined);
    if (kind === "any") {
      signals.push(AbortSignal.any([signal, signals[one % signals.length]]));
      // Without a listener, Node takes the reason of the first source, not of the first to abort.
      signals.at(-1).addEventListener("abort", () => {});
    }
    if (kind === "watch") {
      signal.addEventListener("abort", (event) =>
        seen.push([one, event.isTrusted, signals.map(({ aborted }) => aborted)]),
      );
    }
    if (kind === "send") {
      const event = new Event(type, { cancelable: flag });
      seen.push(target.dispatchEvent(event), event.eventPhase, event.currentTarget);
    }
  }
  return [seen, signals.map(({ aborted, reason }) => [aborted, String(reason)])];
}

const nameOfThrown = (source) =>
  `(() => { try { ${source} } catch (error) { return error.name } })()`;

describe("the web globals", () => {
  const cell = useWebCell();
  const clonesAsNode = (sources) =>
    cell.agrees(sources.map((source) => `(${String(describeClone)})(${source})`));

  it("clone data as Node does", async () => clonesAsNode(await sample(valueSource, 300)));

  it("clone or refuse each kind of object as Node does", () =>
    clonesAsNode([
      "((b) => [new DataView(b, 1, 2), new Int16Array(b, 2, 1), b])(new Uint8Array([1, 2, 3, 4]).buffer)",
      "new ArrayBuffer(2, { maxByteLength: 8 })",
      "[Object(1), Object('ab'), Object(false), Object(1n), Object.assign(/a/y, { lastIndex: 1 })]",
      "Object.assign(new RangeError('m', { cause: new Map([[1, 2]]) }), { code: 1 })",
      "[new AggregateError([1], 'm'), new Error(), new (class Odd extends TypeError {})('m')]",
      "new DOMException('m', 'AbortError')",
      "({ get a() { return 1 }, toString: 1, [Symbol()]: () => {} })",
      "Object.assign([1, , 2], { more: 1 })",
      ...["() => {}", "Symbol()", "Object(Symbol())", "new WeakMap()", "Promise.resolve()"].map(
        (source) => `[${source}]`,
      ),
      "new Map().keys()",
      "(function* () {})()",
      "new Intl.Collator()",
      "new Proxy({ a: 1 }, {})",
      "{ list: new Proxy([], {}) }",
      "(function () { return arguments })(1)",
      "new Intl.Segmenter().segment('a')",
      "[[].values(), 'a'.matchAll(/a/g)]",
      "Iterator.from({ next() {} })",
      "new DisposableStack()",
      "Object.setPrototypeOf(Promise.resolve(), Object.prototype)",
      "Object.defineProperty(new WeakMap(), Symbol.toStringTag, { value: 'Cache' })",
      "new URL('a:b')",
      "[Math, Object.create(null), new (class Point { x = 1 })()]",
    ]));

  it("transfer buffers as Node does", () =>
    cell.agrees([
      `((a) => [[...structuredClone(a, { transfer: [a.buffer] })], a.buffer.detached])(Uint8Array.of(1, 2))`,
      nameOfThrown("const b = new ArrayBuffer(1); structuredClone(b, { transfer: [b, b] })"),
      nameOfThrown("const b = new ArrayBuffer(1); b.transfer(); structuredClone(b)"),
      nameOfThrown("structuredClone(globalThis)"),
      ...[
        "1",
        "'a'",
        "null",
        "{ transfer: null }",
        "{ transfer: '' }",
        "{ transfer: {} }",
        "{ transfer: [1] }",
        "{ transfer: [{}] }",
      ].map((options) => nameOfThrown(`structuredClone(1, ${options})`)),
      ...["Uint8Array", "DataView"].map((view) =>
        nameOfThrown(`const b = new ArrayBuffer(8, { maxByteLength: 8 }), view = new ${view}(b, 0, 4);
          b.resize(2); structuredClone(view)`),
      ),
    ]));

  it("dispatch events and abort signals as Node does", async () => {
    const step = fc.record({
      kind: fc.constantFrom(
        "add",
        "add",
        "remove",
        "send",
        "send",
        "bind",
        "abort",
        "any",
        "watch",
      ),
      type: fc.constantFrom("a", "b"),
      one: fc.nat(14),
      other: fc.nat(14),
      flag: fc.boolean(),
      capture: fc.boolean(),
    });
    const plays = await sample(fc.array(step, { maxLength: 40, size: "max" }), 300);
    return cell.agrees(plays.map((steps) => `(${String(playEvents)})(${JSON.stringify(steps)})`));
  });

  it("give each DOMException Node's code", () => {
    const constants = Object.keys(DOMException);
    const names = constants.map((constant) =>
      constant
        .toLowerCase()
        .replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase())
        .concat("or"),
    );
    return cell.agrees([
      "({ ...DOMException })",
      ...[
        ...names,
        "URLMismatchError",
        "InUseAttributeError",
        undefined,
        { name: "X", cause: 1 },
      ].map(
        (name) => `((e) => [e.code, String(e), e.cause, e instanceof Error, e.constructor.name,
          Object.keys(e)])(new DOMException("m", ${JSON.stringify(name)}))`,
      ),
    ]);
  });

  it("refuse bad arguments as Node does", () =>
    cell.agrees(
      `new AbortSignal(); AbortSignal.timeout(-1); AbortSignal.timeout("1"); AbortSignal.any([1]); new Event();
      new EventTarget().dispatchEvent({}); new EventTarget().addEventListener("a", 1); structuredClone();
      queueMicrotask(1); setTimeout("1"); setInterval(); AbortSignal.abort().throwIfAborted()`
        .split(";")
        .map(nameOfThrown),
    ));

  it("schedule as Node does", () =>
    cell.agrees([
      `new Promise((done) => { const seen = [];
        setTimeout((...args) => done([seen, args]), 0, "a", 2);
        Promise.resolve().then(() => seen.push(1)).then(() => seen.push(4));
        queueMicrotask(() => seen.push(2)); Promise.resolve().then(() => seen.push(3)); })`,
      `new Promise((done) => { let count = 0; const id = setInterval((step) => {
        if ((count += step) === 6) { clearInterval(id); setTimeout(() => done(count), 20) } }, 1, 2) })`,
      `new Promise((done) => { const signal = AbortSignal.timeout(1);
        signal.onabort = () => done(String(signal.reason)) })`,
      `new Promise((done) => { const began = performance.now();
        setTimeout(() => done([performance.now() - began >= 15, global === globalThis]), 20) })`,
    ]));

  for (const throwing of [
    "queueMicrotask(() => { throw new Error('lost') })",
    "const c = new AbortController(); c.signal.onabort = () => { throw new Error('lost') }; c.abort()",
  ]) {
    it(`fail the cell for ${throwing}`, async () => {
      const coded = await cell.runtime().runCode(`${throwing}; return 1`);
      assert.deepEqual([coded.category, coded.error.message], ["runtime_error", "lost"]);
      const raw = await cell.runtime().runRaw(`${throwing}; await new Promise(() => {})`);
      assert.match(raw.error, /^Error: lost/);
    });
  }

  it("are hidden from enumeration, can be replaced, and still find each other", async () => {
    const { texts } = await cell.run(`
      DOMException = 1; text(DOMException); text(AbortSignal.abort().reason.name);
      text(["console", "DOMException", "Event", "self"].some((name) => Object.keys(self).includes(name)));
      Object.freeze(globalThis); text(structuredClone === structuredClone)`);
    assert.deepEqual(texts, ["1", "AbortError", "false", "true"]);
  });
});
