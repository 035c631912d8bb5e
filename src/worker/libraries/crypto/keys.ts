// HMAC keys, and their form as JSON Web Keys.
import { isObject, toText } from "../../guest/intrinsics.js";
import type { Hash, Refuse } from "./arguments.js";

export interface Key {
  secret: Uint8Array;
  hash: Hash;
  extractable: boolean;
  usages: string[];
}

/** `algorithm` and `usages` are the copies that the program sees. Changing them changes no key. */
const held = new WeakMap<object, { key: Key; algorithm: object; usages: string[] }>();

function heldBy(value: unknown) {
  const entry = isObject(value) && held.get(value);
  if (!entry) throw new TypeError("The key must be a CryptoKey");
  return entry;
}

export class CryptoKey {
  constructor() {
    throw new TypeError("Illegal constructor");
  }

  get type(): string {
    return "secret";
  }

  get extractable(): boolean {
    return heldBy(this).key.extractable;
  }

  get algorithm(): object {
    return heldBy(this).algorithm;
  }

  get usages(): string[] {
    return heldBy(this).usages;
  }
}
Object.defineProperty(CryptoKey.prototype, Symbol.toStringTag, { value: "CryptoKey" });

export function toCryptoKey(key: Key): object {
  const cryptoKey: object = Object.create(CryptoKey.prototype);
  const algorithm = { name: "HMAC", length: key.secret.length * 8, hash: { name: key.hash.name } };
  held.set(cryptoKey, { key, algorithm, usages: [...key.usages] });
  return cryptoKey;
}

export function keyOf(cryptoKey: unknown): Key {
  return heldBy(cryptoKey).key;
}

export function toJwk({ secret, hash, usages }: Key): object {
  const k = secret.toBase64({ alphabet: "base64url", omitPadding: true });
  return { key_ops: [...usages], ext: true, alg: hash.jwkName, kty: "oct", k };
}

/** The secret of a JSON Web Key, which must allow all that the new key is asked to. */
export function secretOfJwk(refuse: Refuse, jwk: unknown, asked: Omit<Key, "secret">): Uint8Array {
  if (!isObject(jwk)) throw new TypeError("A JSON Web Key must be an object");
  const { kty, k, use, key_ops: operations, ext, alg } = jwk;
  const check = (field: string, isRight: boolean) =>
    isRight || refuse("DataError", `The JSON Web Key's "${field}" does not fit the requested key`);
  const allows = (list: unknown[]) =>
    new Set(list).size === list.length && asked.usages.every((usage) => list.includes(usage));
  check("kty", kty === "oct");
  check("k", k !== undefined);
  check("use", use === undefined || use === "sig" || asked.usages.length === 0);
  check("key_ops", operations === undefined || (Array.isArray(operations) && allows(operations)));
  check("ext", ext === undefined || Boolean(ext) || !asked.extractable);
  check("alg", alg === undefined || alg === asked.hash.jwkName);
  // Node takes either alphabet.
  const base64 = toText(k).replaceAll("-", "+").replaceAll("_", "/");
  try {
    return Uint8Array.fromBase64(base64);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    return refuse("DataError", `The JSON Web Key's "k" is not base64url`);
  }
}
