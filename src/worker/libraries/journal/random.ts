// A journaled cell's random numbers all follow from one secret seed, so only that is recorded.
import { sha256 } from "@noble/hashes/sha2.js";

const { imul } = Math;
const rotate = (bits: number, by: number): number => (bits << by) | (bits >>> (32 - by));

export function seededRandom(seedHex: string) {
  // The seed and a counter. Block 0 starts `Math.random`, which so gives nothing of the others away.
  const input = new Uint8Array(40);
  input.set(Uint8Array.from(seedHex.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16)));
  const counter = new BigUint64Array(input.buffer, 32);
  let [a = 0, b = 0, c = 0, d = 0] = new Int32Array(sha256(input).buffer);

  /** xoshiro128**, by Blackman and Vigna. */
  function nextBits(): number {
    const bits = imul(rotate(imul(b, 5), 7), 9);
    const shifted = b << 9;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = rotate(d, 11);
    return bits;
  }

  return {
    random: (): number => ((nextBits() >>> 5) * 2 ** 26 + (nextBits() >>> 6)) / 2 ** 53,
    /** SHA-256 in counter mode. */
    fillRandom: (bytes: Uint8Array): boolean => {
      for (let at = 0; at < bytes.length; at += 32) {
        counter[0] = (counter[0] ?? 0n) + 1n;
        bytes.set(sha256(input).subarray(0, bytes.length - at), at);
      }
      return true;
    },
  };
}
