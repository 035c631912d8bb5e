// The parser of programs against Ajv, and the resolver of their imports against Node's URLs.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import * as fc from "fast-check";
import { parseReference } from "../../dist/seal/reference.js";
import { compile } from "../../stress/compile.js";
import { compileSchema } from "../support/schemas.js";
import { PROGRAM_VERSION, sha256 } from "../support/scratch.js";
import { asText, damaged, study } from "./texts.js";

const fitsSchema = compileSchema("program");

const paths = fc.constantFrom("a.mjs", "b.mjs", "lib/a.mjs", "é😀/...", "a b");
const labels = fc.constantFrom("job", "é😀", "-o", "a.b");
const optional = (required, others) =>
  fc.record({ ...required, ...others }, { requiredKeys: Object.keys(required) });
const few = (items, minLength = 0) => fc.array(items, { minLength, maxLength: 3 });
const count = fc.integer({ min: 1, max: 999 });

const programs = optional(
  {
    version: fc.constant(PROGRAM_VERSION),
    name: labels,
    files: few(fc.record({ path: paths, byteCount: count, sha256: labels.map(sha256) }), 1),
    grants: optional(
      { tools: few(labels) },
      {
        sandbox: fc.constantFrom("read-only", "any"),
        limits: optional({}, { sourceBytes: count, memoryMb: count }),
        eval: fc.boolean(),
      },
    ),
  },
  {
    description: fc.string({ unit: "binary", maxLength: 3 }),
    imports: fc.dictionary(labels, paths, { maxKeys: 1 }),
    globals: fc.constantFrom("codex", "web"),
    input: fc.dictionary(labels, fc.oneof(labels, few(fc.boolean())), { maxKeys: 2 }),
    approvals: few(
      optional({ by: labels, signature: labels }, { expires: fc.constant("2028-02-29T10:00:00Z") }),
    ),
  },
);

/** The rules that the schema's description lists, as far as these small texts can break them. */
function keepsOtherRules({ files, imports = {}, grants }) {
  const listed = files.map(({ path }) => path);
  const bytes = files.reduce((sum, { byteCount }) => sum + byteCount, 0);
  return (
    listed.every((path, index) => listed.indexOf(path) === index) &&
    Object.values(imports).every((path) => listed.includes(path)) &&
    bytes <= (grants.limits?.sourceBytes ?? Infinity)
  );
}

export const program = fc.property(damaged(asText(programs)), (text) => {
  const { value, repeats, isUnicode } = study(text.replace(/^\ufeff/, "")) ?? {};
  const parse = () => parseReference(text);
  const isOtherVersion = typeof value?.version === "string" && value.version !== PROGRAM_VERSION;
  if (repeats) assert.throws(parse, { code: /^(invalid_request|unsupported_version)$/ });
  else if (isOtherVersion) assert.throws(parse, { code: "unsupported_version" });
  else if (isUnicode && fitsSchema(value) && keepsOtherRules(value)) {
    assert.deepEqual(parse(), value);
  } else assert.throws(parse, { code: "invalid_request" });
});

let resolver;

function startResolver() {
  const sources = ["test/fuzz/resolve-import.cc", "native/seal/imports.h"];
  const child = spawn(compile("resolve-import", sources, ["-D_GLIBCXX_ASSERTIONS"]));
  child.unref(); // It ends with its input.
  return { child, answers: createInterface(child.stdout)[Symbol.asyncIterator]() };
}

async function resolveNatively(importer, specifier) {
  const { child, answers } = (resolver ??= startResolver());
  child.stdout.ref();
  child.stdin.write(`${importer}\n${specifier}\n`);
  const { value } = await answers.next();
  for (const pipe of child.stdio) pipe.unref();
  assert.ok(value !== undefined, "the resolver died");
  return value;
}

const BARE = new Map([
  ["a", "vendor/a.mjs"],
  ["a/b", "vendor/b.mjs"],
]);
const ROOT = "file:///root/";
const NAMES = ["a", "b", "é😀", "...", ".a", "..a", "a b", "%2e", "a?b", "a#b"];

/** A file's name is its text, so each name is escaped before the URL parser sees it. */
const asUrl = (path) => path.split("/").map(encodeURIComponent).join("/");
/** Only such a path can be in a program's list. */
const ifListable = (path) => (/\/\.{0,2}\//.test(`/${path}/`) ? undefined : path);

function resolveAsUrl(importer, specifier) {
  if (!/^\.\.?\//.test(specifier)) return BARE.get(specifier);
  if (specifier.includes("//")) return undefined;
  const { href } = new URL(asUrl(specifier), ROOT + asUrl(importer));
  return href.startsWith(ROOT)
    ? ifListable(decodeURIComponent(href.slice(ROOT.length)))
    : undefined;
}

const pathOf = (names) =>
  fc.array(names, { minLength: 1, maxLength: 4 }).map((all) => all.join("/"));
const steps = fc.oneof(fc.constantFrom(...NAMES), fc.constantFrom("..", "..", ".", ""));

export const importPath = fc.asyncProperty(
  pathOf(fc.constantFrom(...NAMES)),
  fc.constantFrom("./", "../", ""),
  pathOf(steps),
  async (importer, start, rest) => {
    const resolved = await resolveNatively(importer, start + rest);
    assert.equal(ifListable(resolved), resolveAsUrl(importer, start + rest));
  },
);
