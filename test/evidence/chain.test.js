import assert from "node:assert/strict";
import { verify } from "node:crypto";
import * as fc from "fast-check";
import { auditRuns } from "../../dist/evidence/audit.js";
import { ChainCheck } from "../../dist/evidence/chain-check.js";
import { EvidenceLog } from "../../dist/evidence/evidence-log.js";
import { readSigningKey } from "../../dist/receipt/keys.js";
import { KEY_TYPES, makeKeys } from "../support/receipts.js";
import { sha256, useScratch } from "../support/scratch.js";

const LINES = 8;
const place = fc.nat(LINES - 1);
const CHANGES = {
  removed: fc.tuple(place, fc.integer({ min: 1, max: 3 })).map(
    ([at, count]) =>
      (lines) =>
        lines.toSpliced(at, count),
  ),
  repeated: fc.tuple(place, fc.nat(LINES)).map(
    ([at, to]) =>
      (lines) =>
        lines.toSpliced(to, 0, lines[at]),
  ),
  reordered: fc.tuple(place, place).map(
    ([a, b]) =>
      (lines) =>
        lines.with(a, lines[b]).with(b, lines[a]),
  ),
  changed: fc
    .tuple(place, fc.nat(), fc.nat(2), fc.constantFrom("", "0", "a", '"', "}", "\n", "=", "é"))
    .map(([at, column, count, text]) => (lines) => {
      const line = [...lines[at]];
      return lines.with(at, line.toSpliced(column % line.length, count, text).join(""));
    }),
  "stripped of its chain": place.map(
    (at) => (lines) => lines.with(at, lines[at].replace(/,"number":.*/, "}")),
  ),
};

/** As docs/audit.md says, and with no key. */
function rehashed(line) {
  const [, body, signature = ""] = /^(.*),"hash":"\w+"(,"signature".*")?\}$/.exec(line);
  return `${body},"hash":"${sha256(body)}"${signature}}`;
}

for (const [kind, type] of Object.entries({ ...KEY_TYPES, unsigned: undefined })) {
  describe(`the chain of a log that is ${kind}`, () => {
    const scratch = useScratch();
    let keys, lines, head;
    before(() => {
      const pair = type && makeKeys(scratch, "host", type);
      keys = pair ? [pair.publicKey] : [];
      const signLine = pair && readSigningKey(pair.key).signLine;
      const log = new EvidenceLog(scratch.path("log"), { signLine });
      for (let n = 0; n < LINES; n++) log.record({ text: "{}", attestation: null });
      lines = scratch.read("log").trimEnd().split("\n");
      head = JSON.parse(lines.at(-1)).hash;
    });

    function faultsOf(text, options = { head }) {
      const check = new ChainCheck({ keys, ...options });
      Array.from(auditRuns([scratch.write("copy", text)], check));
      return check.faults;
    }
    const textOf = (each) => `${each.join("\n")}\n`;

    it("is as the manual describes it", () => {
      let before = { hash: "" };
      for (const [index, line] of lines.entries()) {
        const { number, previous, previousTime, hash, signature } = JSON.parse(line);
        assert.deepEqual([number, previous, previousTime], [index + 1, before.hash, before.time]);
        assert.equal(rehashed(line), line);
        const signed = Buffer.from(`sealrun-evidence-v2\n${hash}\n`);
        const digest = kind === "P-256" ? "sha256" : null;
        for (const key of keys) {
          assert.ok(verify(digest, signed, key, Buffer.from(signature, "base64")));
        }
        before = JSON.parse(line);
      }
    });

    it("is whole with a BOM, CRLF, blank lines or no last newline", () => {
      assert.deepEqual(faultsOf(`\uFEFF${lines.join("\r\n\r\n")}`), []);
    });

    it("is not taken for half a line if its lines were joined", () => {
      for (const joint of ["\r", " ", ""]) assert.equal(faultsOf(lines.join(joint), {}).length, 1);
    });

    for (const [title, change] of Object.entries(CHANGES)) {
      it(`shows a line that was ${title}`, () =>
        fc.assert(
          fc.property(change, (apply) => {
            const changed = apply(lines);
            fc.pre(textOf(changed).replace(/\n+/g, "\n").trimStart() !== textOf(lines));
            assert.notDeepEqual(faultsOf(textOf(changed)), []);
            const isOnlyCut = textOf(lines).startsWith(textOf(changed).trimEnd());
            if (!isOnlyCut) assert.notDeepEqual(faultsOf(textOf(changed), {}), []);
          }),
          { numRuns: 40, seed: Number(process.env.SEALRUN_AUDIT_SEED ?? 20_261_231) },
        ));
    }

    it("shows a changed line whose hash was made to fit", () => {
      for (const at of lines.keys()) {
        const forged = rehashed(lines[at].replace('"effects":"unknown"', '"effects":null'));
        assert.notDeepEqual(faultsOf(textOf(lines.with(at, forged)), type ? {} : { head }), []);
      }
    });
  });
}
