// `crypto` and `CryptoKey`.
import type { WebLibrary } from "../guest/web.js";
import { bytesOf, type Refuse } from "./crypto/arguments.js";
import { CryptoKey } from "./crypto/keys.js";
import { createSubtle } from "./crypto/subtle.js";

/** The standard's limit for one call, and the engine's. */
const MOST_RANDOM_BYTES = 65536;

const library: WebLibrary = (host) => {
  const refuse: Refuse = (name, message) => {
    throw new (host.global("DOMException"))(message, name);
  };

  function fill(bytes: Uint8Array): Uint8Array {
    for (let at = 0; at < bytes.length; at += MOST_RANDOM_BYTES) {
      const isFilled = host.fillRandom(bytes.subarray(at, at + MOST_RANDOM_BYTES));
      if (!isFilled) refuse("OperationError", "The system gave no random bytes");
    }
    return bytes;
  }

  const crypto = {
    subtle: createSubtle(refuse, fill),

    getRandomValues(array: unknown): unknown {
      if (!ArrayBuffer.isView(array)) {
        throw new TypeError("getRandomValues needs a typed array to fill");
      }
      // This getter gives the real type of a typed array, and undefined for anything else.
      const type: unknown = Reflect.get(Uint8Array.prototype, Symbol.toStringTag, array);
      if (typeof type !== "string" || type.startsWith("Float")) {
        refuse("TypeMismatchError", "The data argument must be an integer-type TypedArray");
      }
      const bytes = bytesOf(array, "array");
      if (bytes.length > MOST_RANDOM_BYTES) {
        refuse("QuotaExceededError", "The requested length exceeds 65,536 bytes");
      }
      fill(bytes);
      return array;
    },

    randomUUID(): string {
      const bytes = fill(new Uint8Array(16));
      // Version 4, of the variant that RFC 9562 defines.
      bytes[6] = ((bytes[6] ?? 0) & 0x0f) | 0x40;
      bytes[8] = ((bytes[8] ?? 0) & 0x3f) | 0x80;
      return bytes.toHex().replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    },
  };
  Object.defineProperty(crypto, Symbol.toStringTag, { value: "Crypto" });
  return { crypto, CryptoKey };
};
export default library;
