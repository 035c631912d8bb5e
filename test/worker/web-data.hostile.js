// Cells that misuse the web globals for URLs, encodings and crypto.
import assert from "node:assert/strict";
import { createRuntime } from "sealrun";
import { textsOf } from "../support/processes.js";

const USE_ALL = `text([
  new URL("https://bücher.de/?a=é").href,
  atob(btoa(new TextDecoder().decode(new TextEncoder().encode("a")))),
  (await crypto.subtle.digest("SHA-1", crypto.getRandomValues(new Uint8Array(4)))).byteLength,
].join())`;
const ALL_USED = ["https://xn--bcher-kva.de/?a=%C3%A9,a,20"];

const STALLS = {
  "digests without end": `const data = new Uint8Array(2 ** 24);
    for (;;) crypto.subtle.digest("SHA-512", data)`,
  "draws random bytes without end": `const data = new Uint8Array(65536);
    for (;;) crypto.getRandomValues(data)`,
  "has a host whose Punycode takes quadratic time": `
    const letters = Array.from({ length: 20000 }, (_, n) => String.fromCharCode(0x4e00 + n));
    for (;;) URL.parse("https://" + letters.join("").repeat(5))`,
  "spins while a library loads": `Object.getOwnPropertyDescriptor = () => { for (;;); }; URL`,
};

const HOGS = {
  URLs: `new URL("https://h/?" + "a=b&".repeat(2e4))`,
  "encoded text": `new TextEncoder().encode("é".repeat(2 ** 21))`,
  "decoded text": `new TextDecoder("utf-16").decode(new Uint8Array(2 ** 22).fill(7))`,
  keys: `await crypto.subtle.generateKey({ name: "HMAC", hash: "SHA-1", length: 2 ** 25 }, true, ["sign"])`,
};

describe("a cell that misuses URLs, encodings or crypto", () => {
  let runtime;
  before(() => (runtime = createRuntime({ globals: "web" })));
  after(() => runtime.close());
  afterEach(async () => assert.deepEqual(await outputOf(USE_ALL), ALL_USED));

  async function outputOf(source) {
    const result = await runtime.runRaw(source);
    assert.equal(result.category, "completed", result.error);
    return textsOf(result);
  }

  for (const [name, source] of Object.entries(STALLS)) {
    it(`meets its time limit when it ${name}`, async () => {
      const began = performance.now();
      const { category, error } = await runtime.runRaw(source, { limits: { timeoutMs: 300 } });
      assert.equal(category, "timed_out", error);
      assert.ok(performance.now() - began < 2000);
    });
  }

  for (const [name, value] of Object.entries(HOGS)) {
    it(`meets its memory limit when it hoards ${name}`, async () => {
      const source = `const kept = []; while (kept.length < 200) kept.push(${value})`;
      const { error } = await runtime.runRaw(source, { limits: { memoryMb: 32 } });
      assert.match(error, /memory limit|Array buffer allocation failed/);
    });
  }

  it("cannot make the engine fill anything but a small byte array", async () => {
    const source = `
      const array = new Uint8Array(8);
      const detached = new Uint8Array(4096);
      detached.buffer.transfer();
      const shrunk = new Uint8Array(new ArrayBuffer(8192, { maxByteLength: 8192 }), 4096, 4096);
      shrunk.buffer.resize(8);
      const large = new Uint8Array(65537);
      const forgeries = [null, 7, "text", { length: 1e9 }, new Proxy(array, {}), large, detached, shrunk];
      for (const forged of forgeries) {
        // The library hands the engine whatever this returns.
        Uint8Array.prototype.subarray = () => forged;
        try { crypto.getRandomValues(array); text("returned"); } catch (error) { text(error.name); }
      }
      text([...array, ...large, ...new Uint8Array(shrunk.buffer)].some(Boolean));`;
    const refused = Array.from({ length: 6 }, () => "OperationError");
    assert.deepEqual(await outputOf(source), [...refused, "returned", "returned", "false"]);
  });

  it("sees neither the engine nor another realm from built-ins that it has replaced", async () => {
    const source = `
      const { apply, ownKeys, getOwnPropertyDescriptor, getPrototypeOf } = Reflect;
      const seen = new Set();
      const add = seen.add.bind(seen);
      let isWatching = true;
      for (const owner of [Object, Reflect, Function.prototype, Array.prototype, WeakMap.prototype]) {
        for (const key of ownKeys(owner)) {
          const { value, writable } = getOwnPropertyDescriptor(owner, key);
          if (typeof value !== "function" || !writable || key === "constructor") continue;
          owner[key] = function (...args) {
            if (isWatching) add(this), add(args);
            return apply(value, this, args);
          };
        }
      }
      ${USE_ALL};
      isWatching = false;
      add(URL), add(TextDecoder), add(crypto);
      const keys = new Set();
      let foreignCount = 0;
      for (const value of seen) {
        if (Object(value) !== value) continue;
        add(getPrototypeOf(value));
        if (typeof value === "function" && !(value instanceof Object)) foreignCount++;
        for (const key of ownKeys(value)) {
          keys.add(key);
          const { value: member, get, set } = getOwnPropertyDescriptor(value, key);
          add(member), add(get), add(set);
        }
      }
      // The first key is private to the URL library, and shows that the search got inside.
      text(["%IteratorPrototype%", "sendUsage", "ask", "engine", "derefInto"].filter((key) => keys.has(key)));
      text([foreignCount, typeof SharedArrayBuffer]);`;
    assert.deepEqual(await outputOf(source), [
      ...ALL_USED,
      '["%IteratorPrototype%"]',
      '[0,"undefined"]',
    ]);
  });

  it("can use a library after its first load ran out of stack", async () => {
    const source = `
      function dive(use) { try { dive(use); } catch { use(); } }
      for (const use of [() => new URL("https://é.de"), () => atob, () => crypto]) dive(use);
      ${USE_ALL}`;
    assert.deepEqual(await outputOf(source), ALL_USED);
  });

  it("breaks no other global by replacing one", async () => {
    const source = `
      globalThis.TextEncoder = globalThis.TextDecoder = globalThis.DOMException = null;
      globalThis.Buffer = {};
      text(new URLSearchParams("a=%C3%A9").get("a") + btoa("a"));
      try { atob("!"); } catch (error) { text(error.name); }`;
    assert.deepEqual(await outputOf(source), ["éYQ==", "InvalidCharacterError"]);
  });
});
