// A journaled cell's random numbers all follow from one secret seed, so only that is recorded.
import { sha256 } from "@noble/hashes/sha2.js";
import { randomFrom } from "../../guest/random.js";

export function seededRandom(seedHex: string) {
  // The seed and a counter. Block 0 starts `Math.random`, which so gives nothing of the others away.
  const input = new Uint8Array(40);
  input.set(Uint8Array.from(seedHex.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16)));
  const counter = new BigUint64Array(input.buffer, 32);
  const state = new Int32Array(sha256(input).buffer);
  return {
    random: randomFrom(() => state),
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
