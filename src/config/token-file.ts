import { readFileSync } from "node:fs";
import { messageOf, SealrunError } from "../contract/errors.js";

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
