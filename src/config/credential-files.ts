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

const TOKEN_LINE = /^(?:(?<client>[\w.-]{1,64}):\s+)?(?<token>[!-~]{16,4096})$/;
const TOKEN_RULE = "16 to 4096 printable ASCII characters, with no spaces";

/** Each token of a host's file, and the name of its client. A file may be one bare token. */
export function readTokens(path: string): Map<string, string> {
  try {
    const lines = readFileSync(path, "utf8")
      .trim()
      .split(/\s*\n\s*/);
    const clients = new Map<string, string>();
    for (const line of lines) {
      const { client, token } = TOKEN_LINE.exec(line)?.groups ?? {};
      // Or else each line of a token that was wrapped would be a token.
      if (token === undefined || (client === undefined && lines.length > 1)) {
        throw new Error(`it must hold ${TOKEN_RULE}, or lines of "NAME: TOKEN"`);
      }
      if (clients.has(token)) throw new Error("it holds a token twice");
      clients.set(token, client ?? "default");
    }
    return clients;
  } catch (cause) {
    const message = `cannot use the token file ${path} (${messageOf(cause)})`;
    throw new SealrunError("invalid_settings", message, { cause });
  }
}

/** A client's own token. White space around it, a BOM included, is not part of it. */
export function readTokenFile(path: string): string {
  const [token = "", another] = readTokens(path).keys();
  if (another === undefined) return token;
  throw new SealrunError("invalid_settings", `the token file ${path} must hold only one token`);
}
