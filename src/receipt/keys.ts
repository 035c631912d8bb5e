// The two kinds of key that sign a receipt, and the DSSE envelope that carries the signature.
import type { KeyObject } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import type { Receipt } from "../backend/backend.js";
import { messageOf, SealrunError } from "../contract/errors.js";
import { sha256 } from "../plumbing/digest.js";
import type { Statement } from "./statement.js";

export const PAYLOAD_TYPE = "application/vnd.in-toto+json";
const MAX_KEY_BYTES = 2 ** 16;

/** Loaded on first use, which keeps it out of the start of a host that has no key. */
const nodeCrypto = () => process.getBuiltinModule("node:crypto");

/** DSSE's pre-authentication encoding, which is what gets signed. */
function signedBytes(payload: Buffer): Buffer {
  const head = `DSSEv1 ${PAYLOAD_TYPE.length} ${PAYLOAD_TYPE} ${payload.length} `;
  return Buffer.concat([Buffer.from(head), payload]);
}

const hashFor = (key: KeyObject) => (key.asymmetricKeyType === "ec" ? "sha256" : null);

function readText(path: string, mustBePipe: boolean): string {
  const file = openSync(path, "r");
  const bytes = Buffer.alloc(MAX_KEY_BYTES + 1);
  try {
    if (mustBePipe && !fstatSync(file).isFIFO()) {
      throw new Error(
        "a command in Codex's sandbox can read any file of yours, so give the key through a pipe, as in --signing-key <(COMMAND), or use --target",
      );
    }
    let length = 0;
    for (let count; (count = readSync(file, bytes.subarray(length))) > 0;) length += count;
    if (length > MAX_KEY_BYTES) throw new Error("it is too long");
    return new TextDecoder().decode(bytes.subarray(0, length));
  } finally {
    closeSync(file);
  }
}

export function readKey(path: string, kind: "private" | "public", mustBePipe = false): KeyObject {
  // The message below would quote the key.
  if (path.includes("-----BEGIN")) {
    throw new SealrunError("invalid_settings", "give the path of the key's file, and not its text");
  }
  try {
    const text = readText(path, mustBePipe);
    if (!text.includes(`-----BEGIN ${kind.toUpperCase()} KEY-----`)) {
      const format = kind === "private" ? "an unencrypted PKCS#8 private key" : "a public key";
      throw new Error(`it is not ${format} in PEM`);
    }
    const key = nodeCrypto()[kind === "private" ? "createPrivateKey" : "createPublicKey"](text);
    const type = key.asymmetricKeyDetails?.namedCurve ?? key.asymmetricKeyType;
    if (type === "ed25519" || type === "prime256v1") return key;
    throw new Error(`its type is ${type}, and only Ed25519 and P-256 are accepted`);
  } catch (cause) {
    const message = `cannot use ${path} as the ${kind} key of receipts (${messageOf(cause)})`;
    throw new SealrunError("invalid_settings", message, { cause });
  }
}

/** No receipt's signed bytes begin like this. */
const lineBytes = (hash: string) => Buffer.from(`sealrun-evidence-v2\n${hash}\n`);

/** Reads the file once. From then on the key exists only inside the functions that are returned. */
export function readSigningKey(path: string, { mustBePipe = false } = {}) {
  const { createPublicKey, sign } = nodeCrypto();
  const key = readKey(path, "private", mustBePipe);
  const keyid = fingerprintOf(createPublicKey(key));
  const signatureOf = (bytes: Buffer) => sign(hashFor(key), bytes, key).toString("base64");
  return {
    signLine: (hash: string): string => signatureOf(lineBytes(hash)),
    signReceipt: (statement: Statement): Receipt => {
      const payload = Buffer.from(JSON.stringify(statement));
      return {
        payloadType: PAYLOAD_TYPE,
        payload: payload.toString("base64"),
        signatures: [{ keyid, sig: signatureOf(signedBytes(payload)) }],
      };
    },
  };
}

export function isLineSignedBy(hash: string, signature: string, key: KeyObject): boolean {
  const bytes = Buffer.from(signature, "base64");
  const isExact = bytes.toString("base64") === signature;
  return isExact && nodeCrypto().verify(hashFor(key), lineBytes(hash), key, bytes);
}

/**
 * As `ssh-keygen -l` prints it. cosign's DSSE library names a key this way, and passes over a
 * signature with any other name.
 */
function fingerprintOf(key: KeyObject): string {
  const { x = "", y } = key.export({ format: "jwk" });
  const [first, second] = [Buffer.from(x, "base64url"), Buffer.from(y ?? "", "base64url")];
  const fields = y
    ? ["ecdsa-sha2-nistp256", "nistp256", Buffer.concat([Buffer.of(4), first, second])]
    : ["ssh-ed25519", first];
  const blob = fields.flatMap((field) => [Buffer.of(0, 0, 0, field.length), Buffer.from(field)]);
  const digest = Buffer.from(sha256(Buffer.concat(blob)), "hex");
  return `SHA256:${digest.toString("base64").replace(/=+$/, "")}`;
}

/** Unchecked. */
export const payloadOf = ({ payload }: Receipt) =>
  JSON.parse(Buffer.from(payload, "base64").toString());

export function isSignedBy({ payload, signatures }: Receipt, key: KeyObject): boolean {
  const signed = signedBytes(Buffer.from(payload, "base64"));
  return signatures.some(({ sig }) =>
    nodeCrypto().verify(hashFor(key), signed, key, Buffer.from(sig, "base64")),
  );
}
