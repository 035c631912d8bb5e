// Keys and approvals made with ssh-keygen alone, from the format that docs/approvals.md gives.
import { execFileSync } from "node:child_process";
import { PROGRAM_VERSION, sha256 } from "./scratch.js";

const keygen = (args, input) =>
  execFileSync("ssh-keygen", ["-q", ...args], { input, encoding: "utf8", stdio: "pipe" });

/** RFC 8785, for objects whose keys do not look like array indices. */
const sorted = (_key, value) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)))
    : value;

export const digestOf = (program) =>
  sha256(JSON.stringify({ ...program, approvals: undefined }, sorted));

export function makeSigner(scratch, name, type = "ed25519") {
  const key = scratch.path(`key-${sha256(name).slice(0, 8)}`);
  keygen(["-t", type, "-N", "", "-C", "", "-f", key]);
  const publicKey = keygen(["-y", "-f", key]).trim();
  return {
    name,
    key,
    publicKey,
    /** Its line of an allowed_signers file. */
    line: `${name} ${publicKey}\n`,
    fingerprint: keygen(["-l", "-f", key]).split(" ")[1],
    /** The journal's line for an answer to `call`, as docs/consent.md describes it. */
    decide(call, answer, { by = name, namespace = "sealrun-decision" } = {}) {
      const { program, runId, id, attempt = 0, tool, inputJson } = call;
      const fields = [digestOf(program), runId, id, attempt, tool, sha256(inputJson), answer, by];
      const signed = `sealrun-decision-v1\n${JSON.stringify(fields)}\n`;
      const signature = keygen(["-Y", "sign", "-n", namespace, "-f", key], signed);
      return { type: "decision", id, at: 0, answer, by, signature };
    },
    approve(program, { by = name, expires, namespace = "sealrun-approval" } = {}) {
      const signed = `${PROGRAM_VERSION}\n${digestOf(program)}\n${expires ?? "never"}\n`;
      return { by, expires, signature: keygen(["-Y", "sign", "-n", namespace, "-f", key], signed) };
    },
  };
}

export const approvedBy = (program, ...signers) => ({
  ...program,
  approvals: signers.map((signer) => signer.approve(program)),
});
