// Popular libraries, each with a piece of real work. Every module's default export gives the answer.

export const LIBRARY_WORK = {
  zod: `
    import { z } from "zod";
    const schema = z.object({ site: z.url(), key: z.base64(), mail: z.email() });
    const sites = ["https://bücher.de/a?b=1", "http://[::1]:80", "example.com", "http://a b"];
    export default [
      ...sites.map((site) => schema.safeParse({ site, key: "AQID", mail: "a@b.co" })),
      schema.safeParse({ site: 1, key: "A=ID", mail: "a@" }),
    ].map(({ data, error }) => data ?? error.issues);`,
  "@noble/hashes": `
    import { blake3 } from "@noble/hashes/blake3.js";
    import { scryptAsync } from "@noble/hashes/scrypt.js";
    import { bytesToHex, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";
    export default [
      bytesToHex(blake3(utf8ToBytes("héllo 😀"))),
      bytesToHex(await scryptAsync("pass", "salt", { N: 1024, r: 8, p: 1, dkLen: 32 })),
      randomBytes(24).length,
    ];`,
  cheerio: `
    import { load } from "cheerio";
    const page = "<ul><li><a href='../a?x=1&amp;y'>Caf&eacute;</a><li class=on><a href=//h/b>&lt;B</ul>";
    const $ = load(page, { baseURI: "https://example.com/docs/page" });
    $("li.on").append("<b>new</b>");
    export default [$("li > a").toArray().map((a) => [$(a).text(), $(a).prop("href")]), $.html()];`,
  uuid: `
    import { v3, v4, v5, v7, version } from "uuid";
    export default [v5("https://é.example", v5.URL), v3("a", v3.DNS), version(v4()), version(v7())];`,
  jose: `
    import { exportJWK, generateSecret, jwtVerify, SignJWT } from "jose";
    const secret = new TextEncoder().encode("a secret of thirty-two bytes ...");
    const token = await new SignJWT({ name: "Zoë" })
      .setProtectedHeader({ alg: "HS256" }).setIssuedAt(1700000000).sign(secret);
    const other = await generateSecret("HS256", { extractable: true });
    export default [
      token,
      await jwtVerify(token, secret),
      await jwtVerify(token, other).catch((error) => error.code),
      (await exportJWK(other)).k.length,
    ];`,
  ajv: `
    import Ajv from "ajv";
    const ajv = new Ajv({ allErrors: true });
    ajv.addSchema({ $id: "https://example.com/count", type: "integer", minimum: 0 });
    const check = ajv.compile({
      $id: "https://example.com/order",
      type: "object",
      required: ["id"],
      properties: { counts: { type: "array", items: { $ref: "count" } } },
    });
    export default [check({ id: 1, counts: [1] }), check({ counts: [1, -1, "2"] }), check.errors];`,
  acorn: `
    import { parse } from "acorn";
    export default parse("for await (const { a = 1 } of b) c?.(...a)", { ecmaVersion: 2024, sourceType: "module" });`,
  "csv-parse": `
    import { parse } from "csv-parse/sync";
    const table = '\\ufeffname;note\\r\\nZoë;"a ""b""\\n😀"\\r\\n';
    const options = { bom: true, columns: true, delimiter: ";" };
    const faultOf = (text) => { try { parse(text); } catch ({ code, message }) { return [code, message]; } };
    export default [parse(table, options), parse(Buffer.from(table, "utf16le"), options), faultOf('a,"b')];`,
  jsonata: `
    import jsonata from "jsonata";
    const query = jsonata("names.[$base64encode($), $base64decode($base64encode($))]");
    export default await query.evaluate({ names: ["user:pass", "Zoë"] });`,
  "jpeg-js": `
    import jpeg from "jpeg-js";
    const data = Buffer.alloc(16 * 16 * 4, "a few colours");
    const file = jpeg.encode({ data, width: 16, height: 16 }, 80).data;
    export default [file.toString("base64"), jpeg.decode(file).data.toString("hex")];`,
  diff: `
    import { applyPatch, createPatch, diffWords } from "diff";
    const patch = createPatch("a.txt", "one\\ntwo\\n", "one\\n2\\nthree\\n");
    export default [patch, applyPatch("one\\ntwo\\n", patch), diffWords("a red fox", "a fox ran")];`,
  fflate: `
    import { gunzipSync, gzipSync, strFromU8, strToU8 } from "fflate";
    const packed = gzipSync(strToU8("héllo 😀 ".repeat(200)), { mtime: 0 });
    export default [[...packed], strFromU8(gunzipSync(packed))];`,
  "highlight.js": `
    import hljs from "highlight.js/lib/core";
    import sql from "highlight.js/lib/languages/sql";
    hljs.registerLanguage("sql", sql);
    export default hljs.highlight("SELECT sum(a) FROM t WHERE b < 'x'", { language: "sql" }).value;`,
  "js-yaml": `
    import { dump, load } from "js-yaml";
    const data = load("base: &b { retries: 3 }\\njobs:\\n  - *b\\n  - note: |\\n      héllo\\n");
    export default [data, dump(data)];`,
  qs: `
    import qs from "qs";
    const query = qs.parse("a[b][]=1&a[b][]=%C3%A9&c=x+y");
    export default [query, qs.stringify(query, { arrayFormat: "brackets" })];`,
  semver: `
    import semver from "semver";
    const versions = ["1.10.0", "1.2.3", "2.0.0-rc.1"];
    export default [semver.maxSatisfying(versions, "^1.2"), semver.sort(versions)];`,
  "smol-toml": `
    import { parse, stringify } from "smol-toml";
    const data = parse('when = 2024-01-02T03:04:05Z\\n[[job]]\\nname = "é"\\nsizes = [1, 2.5]');
    export default [data, stringify(data)];`,
  valibot: `
    import * as v from "valibot";
    const schema = v.pipe(v.string(), v.url(), v.maxBytes(20));
    export default ["https://example.com", "https://éééééé.de", "nope"].map(
      (input) => v.safeParse(schema, input).issues?.map(({ message }) => message) ?? input,
    );`,
  "@bufbuild/protobuf": `
    import { fromBinary, fromJson, toBinary, toJson } from "@bufbuild/protobuf";
    import { StructSchema } from "@bufbuild/protobuf/wkt";
    const wire = toBinary(StructSchema, fromJson(StructSchema, { name: "Zoë", sizes: [1, null] }));
    export default [[...wire], toJson(StructSchema, fromBinary(StructSchema, wire))];`,
};
