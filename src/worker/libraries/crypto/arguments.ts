// Reads the arguments of `crypto.subtle`. A wrong type is a TypeError, and a wrong value a DOMException.
import { sha1 } from "@noble/hashes/legacy.js";
import { sha256, sha384, sha512 } from "@noble/hashes/sha2.js";
import type { CHash } from "@noble/hashes/utils.js";
import { isObject, toText } from "../../guest/intrinsics.js";

/** Throws a DOMException. */
export type Refuse = (name: string, message: string) => never;

export interface Hash {
  name: string;
  /** What a JSON Web Key calls an HMAC with this hash. */
  jwkName: string;
  digest: CHash;
}

const HASHES: Hash[] = [
  { name: "SHA-1", jwkName: "HS1", digest: sha1 },
  { name: "SHA-256", jwkName: "HS256", digest: sha256 },
  { name: "SHA-384", jwkName: "HS384", digest: sha384 },
  { name: "SHA-512", jwkName: "HS512", digest: sha512 },
];

const USAGES = "encrypt decrypt sign verify deriveKey deriveBits wrapKey unwrapKey".split(" ");

export function refuseUnsupported(refuse: Refuse, what: string): never {
  const offer = "crypto.subtle has only SHA-1, SHA-256, SHA-384 and SHA-512 digests, and HMAC";
  return refuse("NotSupportedError", `${what} is not supported. Here, ${offer}.`);
}

/** A view of the same memory. A detached buffer has no bytes. */
export function bytesOf(source: unknown, role: string): Uint8Array {
  const isView = ArrayBuffer.isView(source);
  const buffer = isView ? source.buffer : source;
  if (!(buffer instanceof ArrayBuffer)) {
    throw new TypeError(`The ${role} must be an ArrayBuffer, a typed array or a DataView`);
  }
  if (buffer.detached) return new Uint8Array();
  return isView
    ? new Uint8Array(buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(buffer);
}

function nameOf(algorithm: unknown): string {
  if (!isObject(algorithm)) return toText(algorithm);
  if (algorithm.name === undefined) throw new TypeError("The algorithm must have a name");
  return toText(algorithm.name);
}

export function hashOf(refuse: Refuse, algorithm: unknown): Hash {
  const name = nameOf(algorithm);
  const hash = HASHES.find((each) => each.name === name.toUpperCase());
  return hash ?? refuseUnsupported(refuse, `The hash "${name}"`);
}

export function requireHmac(refuse: Refuse, algorithm: unknown): void {
  const name = nameOf(algorithm);
  if (name.toUpperCase() !== "HMAC") refuseUnsupported(refuse, `The algorithm "${name}"`);
}

/** The hash of a new key, and its length in bits if the caller gave one. */
export function hmacParametersOf(refuse: Refuse, algorithm: unknown) {
  requireHmac(refuse, algorithm);
  if (!isObject(algorithm) || algorithm.hash === undefined) {
    throw new TypeError('An HMAC key needs a hash, as in { name: "HMAC", hash: "SHA-256" }');
  }
  const bits = algorithm.length === undefined ? undefined : Math.trunc(Number(algorithm.length));
  if (bits !== undefined && !(bits >= 0 && bits < 2 ** 32)) {
    throw new TypeError("The key's length is out of range");
  }
  if (bits && bits % 8 > 0) refuse("NotSupportedError", "The key's length must be whole bytes");
  return { hash: hashOf(refuse, algorithm.hash), bits };
}

function isIterable(value: unknown): value is Iterable<unknown> {
  return isObject(value) && Symbol.iterator in value;
}

/** Each usage once, in the standard's order. */
export function usagesOf(list: unknown): string[] {
  if (!isIterable(list)) throw new TypeError("The key's usages must be an array");
  const usages = Array.from(list, toText);
  const unknown = usages.find((usage) => !USAGES.includes(usage));
  if (unknown !== undefined) throw new TypeError(`"${unknown}" is not a usage of a key`);
  return USAGES.filter((usage) => usages.includes(usage));
}
