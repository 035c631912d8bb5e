import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { generateKeyPairSync, verify } from "node:crypto";
import { start } from "./processes.js";
import { OFFLINE_COSIGN } from "./requirements.js";
import { compileSchema } from "./schemas.js";

export const KEY_TYPES = { Ed25519: ["ed25519"], "P-256": ["ec", { namedCurve: "P-256" }] };

const fitsSchema = compileSchema("receipt");
const fitsStatement = compileSchema("receipt", "statement");

/** Writes NAME.key and NAME.pub. */
export function makeKeys(scratch, name, type = KEY_TYPES.Ed25519) {
  const { privateKey, publicKey } = generateKeyPairSync(...type);
  const pem = privateKey.export({ type: "pkcs8", format: "pem" });
  const key = scratch.write(`${name}.key`, pem, 0o600);
  const pub = scratch.write(`${name}.pub`, publicKey.export({ type: "spki", format: "pem" }));
  return { key, pub, pem, publicKey };
}

/** The statement, once the published schema and node:crypto have accepted the receipt. */
export function openReceipt(receipt, { publicKey }) {
  assert.ok(fitsSchema(receipt), JSON.stringify(fitsSchema.errors));
  const payload = Buffer.from(receipt.payload, "base64");
  const signed = Buffer.from(
    `DSSEv1 28 application/vnd.in-toto+json ${payload.length} ${payload.toString()}`,
  );
  const signature = Buffer.from(receipt.signatures[0].sig, "base64");
  assert.ok(
    verify(publicKey.asymmetricKeyType === "ec" ? "sha256" : null, signed, publicKey, signature),
  );
  const statement = JSON.parse(payload.toString());
  assert.ok(fitsStatement(statement), JSON.stringify(fitsStatement.errors));
  return statement;
}

/** The receipt with its statement edited, and its old signature. */
export function withEdit(receipt, edit) {
  const statement = JSON.parse(Buffer.from(receipt.payload, "base64").toString());
  edit(statement);
  return { ...receipt, payload: Buffer.from(JSON.stringify(statement)).toString("base64") };
}

/** What openssl makes of a disclosed value, by the recipe in docs/receipts.md. */
export function saltedDigest(salt, json) {
  assert.match(salt, /^[\da-f]{32}$/);
  const input = `${salt}\n${json}`;
  return execFileSync("openssl", ["dgst", "-sha256", "-r"], { input }).toString().slice(0, 64);
}

/** Asks stock cosign whether the file is a subject of the receipt. */
export function cosignIn(cwd, pub, receipt, file) {
  const [command, program] = OFFLINE_COSIGN;
  const flags = ["--key", pub, "--signature", receipt, "--type", "urn:sealrun:run:v1"];
  const args = [program, "verify-blob-attestation", ...flags, "--insecure-ignore-tlog", file];
  return start(command, args, { cwd, env: { PATH: process.env.PATH, HOME: cwd } }).done;
}
