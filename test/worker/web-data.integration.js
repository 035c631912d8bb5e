// URLs, encodings and crypto in a cell, against Node's own. Each probe runs in both, on the same cases.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createRuntime } from "sealrun";
import { textsOf } from "../support/processes.js";

const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: 1, numRuns });
const oneOf = (words) => fc.constantFrom(...words.split(" "));
const joined = (piece, maxLength) => fc.array(piece, { maxLength }).map((all) => all.join(""));
const bytes = (maxLength) => fc.array(fc.nat(255), { maxLength, size: "max" });
const anyText = joined(
  fc.oneof(fc.string({ unit: "binary", maxLength: 3 }), oneOf("a é € 😀 \ud83d \ude00 \ufeff \0")),
  8,
);

async function attempt(call) {
  try {
    return await call();
  } catch (error) {
    // Node 24 misspells the standard's InvalidAccessError in exportKey.
    const name = error.name.replace("InvalidAccessException", "InvalidAccessError");
    return error instanceof DOMException ? `DOMException ${name}` : name;
  }
}

async function probeAll(probe, cases) {
  const results = [];
  for (const each of cases) results.push(await attempt(() => probe(...each)));
  // A lone surrogate could not leave the cell.
  return JSON.stringify(results);
}

describe("the web globals for data", () => {
  let runtime;
  before(() => (runtime = createRuntime({ globals: "web" })));
  after(() => runtime.close());

  async function inCell(probe, cases = [[]]) {
    const call = `probeAll(${probe}, ${JSON.stringify(cases)})`;
    const result = await runtime.runRaw(`${attempt}\n${probeAll}\ntext(await ${call})`);
    assert.equal(result.category, "completed", result.error);
    return JSON.parse(textsOf(result)[0]);
  }

  async function assertAgrees(probe, sampled = [[]]) {
    const cases = await sampled;
    const actual = await inCell(probe, cases);
    const expected = JSON.parse(await probeAll(probe, cases));
    const answered = expected.filter((result) => !/^[\w ]+Error$/.test(result));
    assert.ok(answered.length > cases.length / 10, "nearly every case is refused");
    const differences = cases
      .map((input, index) => ({ input, cell: actual[index], node: expected[index] }))
      .filter(({ cell, node }) => JSON.stringify(cell) !== JSON.stringify(node));
    assert.equal(
      differences.length,
      0,
      differences
        .slice(0, 6)
        .map((each) => JSON.stringify(each))
        .join("\n"),
    );
  }

  describe("URL", () => {
    const piece = oneOf(
      "a B 1 80 . .. / // \\ : @ ? # & = + % %2e %41 %ff é 😀 ' \" < ` { ^ | [ \t",
    );
    const host = oneOf(
      "example.com EXAMPLE.com. bücher.de faß.de 例え.jp ＡＢ.com xn--bcher-kva.de a%41.b 127.1 " +
        "0x7f.0.0.1 1.2.3.4.5 256.0.0.1 [::1] [1:0:0:2::ffff:1.2.3.4] [::g] a<b a\u200db.com localhost",
    );
    const address = fc
      .tuple(
        oneOf("http:// HTTPS:// ws:/ ftp: file:// git:// mailto: blob:https:// // /"),
        fc.constantFrom("", "", "user@", "u:p é@"),
        host,
        fc.constantFrom("", "", ":80", ":443", ":08080", ":65536"),
        joined(piece, 8).map((path) => `/${path}`),
      )
      .map((parts) => parts.join(""));

    it("parses and resolves as Node does", () => {
      const base = fc.constantFrom([], ["https://u@example.org/a/b?c#d"], ["git://h/a/b"], ["no"]);
      const cases = sample(fc.tuple(fc.oneof(address, joined(piece, 6)), base), 4000);
      return assertAgrees((input, bases) => {
        const url = URL.parse(input, ...bases);
        const parts = [];
        for (const key in url) if (typeof url[key] === "string") parts.push(`${key} ${url[key]}`);
        const made = URL.canParse(input, ...bases) && new URL(input, ...bases);
        return [parts.toSorted(), made, url && [...url.searchParams]];
      }, cases);
    });

    it("is changed by its setters as Node's is", () => {
      const start = oneOf("https://u:p@example.com:8080/a/b?c=d#e http://h/ git://h/a mailto:a@b");
      const key = oneOf("href protocol username password host hostname port pathname search hash");
      const value = fc.oneof(joined(piece, 4), host, address, oneOf("http wss: git 443 99999"));
      return assertAgrees(
        (href, name, text) => {
          const url = Object.assign(new URL(href), { [name]: text });
          return [url.href, url.origin, url.searchParams.size];
        },
        sample(fc.tuple(start, key, value), 3000),
      );
    });

    it("keeps search parameters as Node does", () => {
      const text = fc.oneof(oneOf("a b"), joined(piece, 5), anyText);
      // Node garbles a query that has both raw non-ASCII text and a broken escape.
      const query = joined(piece, 12).filter(
        (each) => !/é|😀/u.test(each) || !/%(?!2e|41)/.test(each),
      );
      const init = fc.oneof(query, fc.array(fc.tuple(text, text)), fc.dictionary(text, text));
      const method = oneOf("append set delete get getAll has sort");
      const steps = fc.array(fc.tuple(method, fc.array(text, { minLength: 1, maxLength: 2 })));
      return assertAgrees(
        async (first, calls) => {
          const url = new URL(`https://h/?${new URLSearchParams(first)}`);
          const results = [];
          for (const [name, args] of calls) {
            results.push(await attempt(() => url.searchParams[name](...args)));
          }
          return [results, url.href, [...url.searchParams]];
        },
        sample(fc.tuple(init, steps), 1000),
      );
    });
  });

  describe("text", () => {
    it("is encoded as Node encodes it", () =>
      assertAgrees(
        (input, room) => {
          const into = new Uint8Array(room);
          const encoder = new TextEncoder();
          const { read, written } = encoder.encodeInto(input, into);
          return [[...encoder.encode(input)], read, written, [...into]];
        },
        sample(fc.tuple(anyText, fc.nat(20)), 2000),
      ));

    it("is decoded as Node decodes it, in any pieces", () => {
      const whole = fc
        .tuple(anyText, oneOf("utf8 utf16le"))
        .map((args) => [...Buffer.from(...args)]);
      const input = fc
        .array(fc.oneof(whole, whole, bytes(2)), { maxLength: 3 })
        // Node drops a second byte order mark too, if the first came in pieces.
        .filter((pieces) => !Buffer.from(pieces.flat()).toString().startsWith("\ufeff\ufeff"));
      const options = fc.record({ fatal: fc.boolean(), ignoreBOM: fc.boolean() });
      return assertAgrees(
        (label, settings, pieces, cut) => {
          const decoder = new TextDecoder(label, settings);
          const all = Uint8Array.from(pieces.flat());
          const head = decoder.decode(all.subarray(0, cut), { stream: true });
          return [head + decoder.decode(all.subarray(cut)), decoder.encoding];
        },
        sample(fc.tuple(oneOf("utf-8 UTF8 utf-16 utf-16be"), options, input, fc.nat(12)), 4000),
      );
    });

    it("is decoded from every single-byte encoding as Node decodes it", () => {
      const labels = [
        ..."latin1 ascii ibm866 koi8-r koi8-u macintosh x-mac-cyrillic iso-8859-8-i".split(" "),
        ...[2, 3, 4, 5, 6, 7, 8, 10, 13, 14, 15, 16].map((part) => `iso-8859-${part}`),
        ...[874, 1250, 1251, 1252, 1253, 1254, 1255, 1256, 1257, 1258].map((n) => `windows-${n}`),
      ];
      const cases = labels.flatMap((label) =>
        Array.from({ length: 256 }, (_, byte) => [label, byte]),
      );
      return assertAgrees(
        (label, byte) => new TextDecoder(label).decode(Uint8Array.of(byte)),
        cases,
      );
    });

    it("is refused in a multi-byte legacy encoding, as Node refuses an unknown one", async () => {
      const probe = (label) => {
        try {
          return new TextDecoder(label).encoding;
        } catch ({ name, code, message }) {
          return [name, code, message.replace(label, "")];
        }
      };
      const labels = "nope hz-gb-2312 big5 euc-jp euc-kr gb18030 gb2312 iso-2022-jp sjis".split(
        " ",
      );
      assert.deepEqual(
        await inCell(
          probe,
          labels.map((label) => [label]),
        ),
        labels.map(() => probe("nope")),
      );
    });

    it("goes through atob and btoa as in Node", () => {
      const base64 = joined(fc.constantFrom(..."AQz9+/AQz9+/=- \né".split("")), 9);
      return assertAgrees(
        async (input) => [await attempt(() => atob(input)), await attempt(() => btoa(input))],
        sample(fc.tuple(fc.oneof(base64, base64, anyText, fc.base64String())), 4000),
      );
    });
  });

  describe("crypto", () => {
    const hash = oneOf("SHA-1 SHA-256 sha-256 SHA-384 SHA-512");

    it("digests, signs and verifies as Node does", () =>
      assertAgrees(
        async (name, secret, input, flipped) => {
          const { subtle } = crypto;
          const data = new DataView(Uint8Array.from([0, ...input, 0]).buffer, 1, input.length);
          const algorithm = { name: "HMAC", hash: name };
          const usages = ["sign", "verify"];
          const key = await subtle.importKey(
            "raw",
            Uint8Array.from(secret),
            algorithm,
            true,
            usages,
          );
          const mac = new Uint8Array(await subtle.sign("HMAC", key, data));
          const forged = mac.map((byte, index) => (index === flipped ? byte ^ 1 : byte));
          const claims = [mac, forged, mac.subarray(0, flipped), Uint8Array.of(...mac, 0)];
          return [
            [...new Uint8Array(await subtle.digest(name, data))],
            [...mac],
            await Promise.all(claims.map((claim) => subtle.verify("hmac", key, claim, data))),
            Object.entries(await subtle.exportKey("jwk", key))
              .map(String)
              .toSorted(),
          ];
        },
        sample(fc.tuple(hash, bytes(200), bytes(300), fc.nat(19)), 300),
      ));

    it("makes keys, and refuses each single fault, as Node does", () => {
      const faults = [
        {},
        ...[[], ["sign"], ["verify"], ["encrypt"], ["x"], "sign"].map((usages) => ({ usages })),
        ...[0, 24, 32, -1].map((length) => ({ algorithm: { length } })),
        ...["MD5", { name: "SHA-512" }].map((name) => ({ algorithm: { hash: name } })),
        ...[{ kty: "RSA" }, { k: "" }, { use: "enc" }, { use: "sig" }].map((jwk) => ({ jwk })),
        ...[{ alg: "HS1" }, { alg: "HS256" }, { ext: false }, { k: "+/_-" }].map((jwk) => ({
          jwk,
        })),
        ...[["sign"], ["sign", "verify", "sign"]].map((key_ops) => ({ jwk: { key_ops } })),
        { algorithm: { name: "nope" } },
        { extractable: false },
      ];
      return assertAgrees(
        async (way, { usages = ["sign", "verify"], algorithm, jwk, extractable = true }) => {
          const { subtle } = crypto;
          const rest = [{ name: "HMAC", hash: "SHA-256", ...algorithm }, extractable, usages];
          const data = way === "raw" ? new Uint8Array(3) : { kty: "oct", k: "AQID", ...jwk };
          const key = await (way
            ? subtle.importKey(way, data, ...rest)
            : subtle.generateKey(...rest));
          return [
            [String(key), key instanceof CryptoKey, key.type, key.extractable, key.usages],
            [key.algorithm.name, key.algorithm.length, key.algorithm.hash],
            await attempt(async () => (await subtle.exportKey("raw", key)).byteLength),
            await attempt(
              async () => (await subtle.sign("HMAC", key, new Uint8Array())).byteLength,
            ),
          ];
        },
        ["", "raw", "jwk"].flatMap((way) => faults.map((fault) => [way, fault])),
      );
    });

    it("says what it has when asked for anything else", async () => {
      const [messages] = await inCell(() => {
        const calls = [
          crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, true, ["encrypt"]),
          crypto.subtle.importKey("raw", new Uint8Array(8), "PBKDF2", false, ["deriveBits"]),
          crypto.subtle.digest("SHA3-256", new Uint8Array()),
          crypto.subtle.encrypt(),
        ];
        return Promise.all(calls.map((call) => call.catch(String)));
      });
      assert.equal(messages.length, 4);
      for (const message of messages) assert.match(message, /^NotSupportedError: .* and HMAC\.$/);
    });

    it("fills just the view that it is given, and refuses what Node refuses", () => {
      const types = "Uint8Array Int16Array BigUint64Array Uint8ClampedArray Float64Array DataView";
      return assertAgrees(
        (type, size) => {
          const all = new Uint8Array(size + 16);
          const length = size / (globalThis[type].BYTES_PER_ELEMENT ?? 1);
          const view = new globalThis[type](all.buffer, 8, length);
          const isSame = crypto.getRandomValues(view) === view;
          const words = Array.from(new BigUint64Array(all.buffer), (word) => (word ? 1 : 0));
          return [isSame, words.join("")];
        },
        types.split(" ").flatMap((type) => [0, 8, 264, 65536, 65544].map((size) => [type, size])),
      );
    });

    it("gives every cell different version 4 UUIDs", async () => {
      const probe = () => Array.from({ length: 200 }, () => crypto.randomUUID());
      const ids = [await inCell(probe), await inCell(probe)].flat(2);
      assert.equal(new Set(ids).size, 400);
      for (const id of ids) {
        assert.match(id, /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
      }
    });
  });

  it("follow the standards where Node 24 does not", async () => {
    const [results] = await inCell(() => {
      const decoder = new TextDecoder();
      decoder.decode(Uint8Array.of(0xef), { stream: true });
      const rest = Uint8Array.of(0xbb, 0xbf, 0xef, 0xbb, 0xbf);
      return [
        new URLSearchParams("a=%ffé").get("a"),
        decoder.decode(rest),
        new URL("http://xn--a").host,
      ];
    });
    assert.deepEqual(results, ["\ufffdé", "\ufeff", "xn--a"]);
  });

  // Web IDL says so, and only the latest releases of Node agree.
  it("refuse to fill a plain array with a TypeError", async () => {
    assert.deepEqual(await inCell(() => crypto.getRandomValues([1]), [[]]), ["TypeError"]);
  });

  it("take odd arguments as Node's do", () =>
    assertAgrees(() =>
      Promise.all(
        [
          () =>
            [URL, URLSearchParams, TextEncoder, TextDecoder, atob, CryptoKey].map((f) => f.name),
          () => [new URLSearchParams(), new TextEncoder(), new TextDecoder(), crypto].map(String),
          () => new URL("nope"),
          () => new URLSearchParams([["a"]]),
          () => String(new URLSearchParams(new Map([[1, null]]))),
          () => new TextDecoder(undefined, null).decode(undefined, null),
          () => new TextDecoder().decode("text"),
          () => [...new TextEncoder().encode(null), ...new TextEncoder().encode()],
          () => atob(),
          () => btoa(null),
          () => btoa(Symbol.iterator),
          () => new CryptoKey(),
          () => crypto.getRandomValues(new DataView(new ArrayBuffer(1))),
          () => crypto.subtle.digest("SHA-256", "text"),
          () => crypto.subtle.sign("HMAC", {}, new Uint8Array()),
        ].map(attempt),
      ),
    ));
});
