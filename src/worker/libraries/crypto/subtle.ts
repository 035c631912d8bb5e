// `crypto.subtle`, for digests and HMAC. The work is done in the call, on the cell's own time.
import { hmac } from "@noble/hashes/hmac.js";
import { toText } from "../../guest/intrinsics.js";
import {
  bytesOf,
  hashOf,
  hmacParametersOf,
  type Refuse,
  refuseUnsupported,
  requireHmac,
  usagesOf,
} from "./arguments.js";
import { keyOf, secretOfJwk, toCryptoKey, toJwk } from "./keys.js";

const ABSENT_METHODS = ["encrypt", "decrypt", "deriveBits", "deriveKey", "wrapKey", "unwrapKey"];

/** Looks at every byte, wherever the first difference is. */
function areEqual(left: Uint8Array, right: Uint8Array): boolean {
  const difference = left.reduce((bits, byte, index) => bits | (byte ^ (right[index] ?? 0)), 0);
  return left.length === right.length && difference === 0;
}

export function createSubtle(refuse: Refuse, fill: (bytes: Uint8Array) => Uint8Array): object {
  function isJwk(format: unknown): boolean {
    const name = toText(format);
    if (name === "raw" || name === "jwk") return name === "jwk";
    if (name === "spki" || name === "pkcs8") refuseUnsupported(refuse, `The format "${name}"`);
    throw new TypeError(`"${name}" is not a format of keys`);
  }

  function newKeyOf(algorithm: unknown, extractable: unknown, usageList: unknown) {
    const usages = usagesOf(usageList);
    const { hash, bits } = hmacParametersOf(refuse, algorithm);
    if (usages.length === 0 || usages.some((usage) => usage !== "sign" && usage !== "verify")) {
      refuse("SyntaxError", 'The usages of an HMAC key must be "sign", "verify" or both');
    }
    return { bits, asked: { hash, usages, extractable: Boolean(extractable) } };
  }

  function signature(usage: string, algorithm: unknown, key: unknown, data: unknown): Uint8Array {
    const { hash, secret, usages } = keyOf(key);
    const bytes = bytesOf(data, "data");
    requireHmac(refuse, algorithm);
    if (!usages.includes(usage)) refuse("InvalidAccessError", `Unable to use this key to ${usage}`);
    return hmac(hash.digest, secret, bytes);
  }

  const subtle: Record<string, (...args: unknown[]) => Promise<unknown>> = {
    async digest(algorithm, data) {
      const bytes = bytesOf(data, "data");
      return hashOf(refuse, algorithm).digest(bytes).buffer;
    },

    async generateKey(algorithm, extractable, usages) {
      const { bits, asked } = newKeyOf(algorithm, extractable, usages);
      if (bits === 0) refuse("OperationError", "The key's length cannot be 0");
      const size = bits === undefined ? asked.hash.digest.blockLen : bits / 8;
      return toCryptoKey({ ...asked, secret: fill(new Uint8Array(size)) });
    },

    async importKey(format, data, algorithm, extractable, usages) {
      const raw = isJwk(format) ? undefined : bytesOf(data, "key data").slice();
      const { bits, asked } = newKeyOf(algorithm, extractable, usages);
      const secret = raw ?? secretOfJwk(refuse, data, asked);
      if (secret.length === 0) refuse("DataError", "Zero-length key is not supported");
      if (bits !== undefined && bits !== secret.length * 8) {
        refuse("DataError", "Invalid key length");
      }
      return toCryptoKey({ ...asked, secret });
    },

    async exportKey(format, cryptoKey) {
      const key = keyOf(cryptoKey);
      const asJwk = isJwk(format);
      if (!key.extractable) refuse("InvalidAccessError", "The key is not extractable");
      return asJwk ? toJwk(key) : key.secret.slice().buffer;
    },

    async sign(algorithm, key, data) {
      return signature("sign", algorithm, key, data).buffer;
    },

    async verify(algorithm, key, claimed, data) {
      const claimedBytes = bytesOf(claimed, "signature");
      return areEqual(signature("verify", algorithm, key, data), claimedBytes);
    },
  };
  for (const name of ABSENT_METHODS) subtle[name] = async () => refuseUnsupported(refuse, name);
  return Object.defineProperty(subtle, Symbol.toStringTag, { value: "SubtleCrypto" });
}
