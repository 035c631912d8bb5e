// Every way in which a reference can end, for the local runtime and for each transport. A case makes
// its files in a directory of its own, and returns the reference or its text.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import * as sinon from "sinon";
import { has } from "./requirements.js";
import { sha256, VERSION } from "./scratch.js";

export const CANARY = "canary7f3a";
const SOURCE = `// ${CANARY}\ntext(await tools.echo(1234));\n`;
const isRoot = has("root", "references to a device and to another user's file");

const edited = (edit) => (dir) => {
  const reference = dir.program(SOURCE);
  return edit(reference, dir) ?? reference;
};
const withField = (fields) => edited((reference) => ({ ...reference, ...fields }));
const withIdentity = (fields) => edited((r) => ({ ...r, identity: { ...r.identity, ...fields } }));
const inText = (from, to) => edited((reference) => JSON.stringify(reference).replace(from, to));
const without = (name) => withField({ [name]: undefined });
const withMode = (mode) => (dir) => dir.program(SOURCE, mode);
const holding = (content) => (dir) => dir.program(content);
const replacedBy = (make) =>
  edited((_reference, dir) => {
    fs.rmSync(dir.file);
    make(dir.file);
  });
const linkedAt = (suffix) =>
  edited((_reference, dir) => {
    const path = dir.base + suffix;
    fs.renameSync(path, `${path}.real`);
    fs.symlinkSync(`${path}.real`, path);
  });

export const REFUSED = {
  unsupported_version: {
    "a later version": withField({ version: "authenticated-source-reference-v2" }),
    "a later version with other fields": () => ({ version: "v2", blob: 1 }),
  },
  invalid_request: {
    "raw source": () => SOURCE,
    "empty text": () => "",
    "an array": () => "[]",
    null: () => "null",
    "deep nesting": () => "[".repeat(16_000) + "]".repeat(16_000),
    "oversized text": inText("{", `{${" ".repeat(40_000)}`),
    "text after the object": inText(/$/, "{}"),
    "source beside it": withField({ source: SOURCE }),
    "an unknown key": withField({ root: "/" }),
    "a __proto__ key": inText("{", '{"__proto__":{},'),
    "a constructor key": inText("{", '{"constructor":1,'),
    "an unknown identity key": withIdentity({ gid: 0 }),
    ...Object.fromEntries(
      ["version", "path", "byteCount", "sha256", "identity"].map((name) => [
        `no ${name}`,
        without(name),
      ]),
    ),
    "no inode": withIdentity({ inode: undefined }),
    "a repeated key of equal value": inText(/"byteCount":\d+/, "$&,$&"),
    "a repeated key, escaped": inText("{", '{"p\\u0061th":"x",'),
    "a repeated version": inText(/}$/, ',"version":"v2"}'),
    "a repeated identity key": inText(/"uid":\d+/, "$&,$&"),
    ...Object.fromEntries(
      ["", "/etc/x", "../x", "a/../x", "./x", "a//x", "a/", "a\\x", "a\0x", "\ud800"].map(
        (path) => [`the path ${JSON.stringify(path)}`, withField({ path })],
      ),
    ),
    "a byteCount of 0": withField({ byteCount: 0 }),
    "a fractional byteCount": withField({ byteCount: 1.5 }),
    "a byteCount as a string": withField({ byteCount: "47" }),
    "a byteCount past the limit": withField({ byteCount: 32 * 2 ** 20 + 1 }),
    "an upper-case digest": withField({ sha256: sha256(SOURCE).toUpperCase() }),
    "a short digest": withField({ sha256: "abc" }),
    "another identity string": withField({ identity: "any" }),
    "a numeric inode": withIdentity({ inode: 5 }),
    "an inode with a leading zero": withIdentity({ inode: "05" }),
    "an inode of 2^64": withIdentity({ inode: "18446744073709551616" }),
    "a three-digit mode": withIdentity({ mode: "644" }),
  },
  path_refused: {
    "a missing file": replacedBy(() => {}),
    "a directory": replacedBy((file) => fs.mkdirSync(file)),
    "a FIFO": replacedBy((file) => execFileSync("mkfifo", [file])),
    ...(isRoot && {
      "a device": replacedBy((file) => execFileSync("mknod", [file, "c", "1", "5"])),
    }),
    "a file in place of a directory": edited((r) => ({ ...r, path: `${r.path}/x` })),
    "a link as the first component": linkedAt(""),
    "a link as a middle component": linkedAt("/inner"),
    "a link as the last component": linkedAt(`/inner/${CANARY}.mjs`),
  },
  policy_refused: {
    "a second link": edited((_reference, dir) => fs.linkSync(dir.file, `${dir.file}.2`)),
    "a group-writable file": withMode(0o664),
    "a world-writable file": withMode(0o646),
    "a set-uid file": withMode(0o4644),
    "a set-gid file": withMode(0o2644),
    "a sticky file": withMode(0o1644),
    "a portable, writable file": (dir) => ({
      ...dir.program(SOURCE, 0o666),
      identity: "host-policy",
    }),
    ...(isRoot && {
      "another owner": edited((_reference, dir) => fs.chownSync(dir.file, 4242, 4242)),
    }),
  },
  identity_mismatch: {
    "another uid": withIdentity({ uid: 4242 }),
    "another mode": edited((_reference, dir) => fs.chmodSync(dir.file, 0o600)),
    "another device": withIdentity({ device: "18446744073709551615" }),
    "a copy in its place": edited((_reference, dir) => {
      fs.copyFileSync(dir.file, `${dir.file}.new`);
      fs.renameSync(`${dir.file}.new`, dir.file);
    }),
    "a wrong inode and a wrong size": edited((r) => ({
      ...r,
      byteCount: 1,
      identity: { ...r.identity, inode: "1" },
    })),
  },
  size_mismatch: {
    "a longer file": edited((_reference, dir) => fs.appendFileSync(dir.file, " ")),
    "an emptied file": edited((_reference, dir) => fs.truncateSync(dir.file)),
  },
  digest_mismatch: {
    "one changed digit": edited((_reference, dir) =>
      fs.writeFileSync(dir.file, SOURCE.replace("4", "5")),
    ),
    "a wrong digest of invalid UTF-8": (dir) => ({
      ...dir.program(Buffer.of(0xff)),
      sha256: sha256(""),
    }),
  },
  invalid_encoding: {
    "Latin-1": holding(Buffer.from("// é", "latin1")),
    "UTF-16": holding(Buffer.from("\ufefftext(1)", "utf16le")),
    "an overlong form": holding(Buffer.of(0x2f, 0x2f, 0xc0, 0xaf)),
    "an encoded surrogate": holding(Buffer.of(0x2f, 0x2f, 0xed, 0xa0, 0x80)),
  },
};

/** Name, source, category and output of the programs that reach the parser. */
const PARSED = [
  ["ASCII", SOURCE, "completed", ["1234"]],
  [
    "non-ASCII with a BOM and CRLF",
    '\ufefftext("é日本😀\ufffd");\r\n',
    "completed",
    ["é日本😀\ufffd"],
  ],
  ["Latin-1 letters alone", 'text("é".length);', "completed", ["1"]],
  ["exit()", "text(1); exit(); text(2);", "completed", ["1"]],
  ["bad JavaScript", `text(1); ${CANARY} ${CANARY}`, "syntax_error", []],
  ["an import", `import "${CANARY}"; text(1);`, "syntax_error", []],
  ["a throw", `text(1); throw new Error("${CANARY}");`, "runtime_error", ["1"]],
  ["a thrown SyntaxError", "JSON.parse('{');", "runtime_error", []],
  ["eval", 'eval("text(1)");', "runtime_error", []],
  ["Function", 'Function("text(1)")();', "runtime_error", []],
  [
    "an async function's constructor",
    '(async () => {}).constructor("text(1)")();',
    "runtime_error",
    [],
  ],
];

let caseCount = 0;

function caseDirectory(scratch) {
  const name = `case-${++caseCount}`;
  const path = `${name}/inner/${CANARY}.mjs`;
  return {
    base: scratch.path(name),
    file: scratch.path(path),
    program: (content, mode) => scratch.program(path, content, mode),
  };
}

function assertEnding(result, category, parserInputBytes, parserInputSha256) {
  const { durationMs } = result.attestation;
  assert.ok(Number.isInteger(durationMs) && durationMs >= 0);
  const attestation = {
    version: VERSION,
    category,
    parserInputBytes,
    parserInputSha256,
    durationMs,
  };
  assert.deepEqual(result.attestation, attestation);
  assert.equal(result.error, category === "completed" ? undefined : category);
  assert.doesNotMatch(JSON.stringify(result), new RegExp(CANARY));
}

/** Declares a test for each case. `run` is a reference session's; `watch` wraps each refusal. */
export function describeReferenceCases(scratch, run, watch = (refuse) => refuse()) {
  for (const [name, source, category, texts] of PARSED) {
    it(`${category}: ${name}`, async () => {
      const reference = caseDirectory(scratch).program(source);
      const result = await run(reference, { tools: { echo: (input) => input } });
      assertEnding(result, category, Buffer.byteLength(source), sha256(source));
      assert.deepEqual(
        result.output,
        texts.map((text) => ({ type: "text", text })),
      );
    });
  }
  for (const [category, cases] of Object.entries(REFUSED)) {
    for (const [name, arrange] of Object.entries(cases)) {
      it(`${category}: ${name}`, async () => {
        const reference = arrange(caseDirectory(scratch));
        const echo = sinon.spy();
        const result = await watch(() => run(reference, { tools: { echo } }));
        assertEnding(result, category, 0, null);
        assert.deepEqual(result.output, []);
        sinon.assert.notCalled(echo);
      });
    }
  }
}
