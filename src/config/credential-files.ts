import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { messageOf, SealrunError } from "../contract/errors.js";

function readPem(path: string, what: string, check: (text: string) => unknown): string {
  try {
    const text = new TextDecoder().decode(readFileSync(path));
    check(text);
    return text;
  } catch (cause) {
    const message = `cannot use ${path} as ${what} in PEM (${messageOf(cause)})`;
    throw new SealrunError("invalid_settings", message, { cause });
  }
}

/** Node would take any other text for a list of no authorities. */
export function readCertificates(path: string): string {
  return readPem(path, "a certificate", (text) => new X509Certificate(text));
}

/** Undefined if neither file is named. */
export function readKeyPair(certPath: string | undefined, keyPath: string | undefined) {
  if (certPath === undefined && keyPath === undefined) return undefined;
  if (certPath === undefined || keyPath === undefined) {
    throw new SealrunError("invalid_settings", "--tls-cert and --tls-key go together");
  }
  const cert = readCertificates(certPath);
  const key = readPem(keyPath, "an unencrypted private key", createPrivateKey);
  if (new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) return { cert, key };
  throw new SealrunError("invalid_settings", `${keyPath} is not the key of ${certPath}`);
}

const TOKEN = /^[!-~]{16,4096}$/;

/** White space around the token, a BOM included, is not part of it. */
export function readTokenFile(path: string): string {
  try {
    const token = readFileSync(path, "utf8").trim();
    if (TOKEN.test(token)) return token;
    throw new Error("it must hold 16 to 4096 printable ASCII characters, with no spaces");
  } catch (cause) {
    const message = `cannot use the token file ${path} (${messageOf(cause)})`;
    throw new SealrunError("invalid_settings", message, { cause });
  }
}
