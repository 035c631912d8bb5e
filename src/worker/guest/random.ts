// `Math.random`. V8's own would give the same numbers in every fork of a template.
import type { Engine } from "./engine.js";
import { defineProperty, NativeError, NativeUint8Array } from "./intrinsics.js";

const { imul } = Math;
const rotate = (bits: number, by: number): number => (bits << by) | (bits >>> (32 - by));

/** xoshiro128**, by Blackman and Vigna. `seed` is asked for its four words at the first call. */
export function randomFrom(seed: () => Int32Array): () => number {
  let state: Int32Array | undefined;
  function nextBits(): number {
    const words = (state ??= seed());
    const a = words[0] ?? 0;
    const b = words[1] ?? 0;
    const c = (words[2] ?? 0) ^ a;
    const d = (words[3] ?? 0) ^ b;
    words[0] = a ^ d;
    words[1] = b ^ c;
    words[2] = c ^ (b << 9);
    words[3] = rotate(d, 11);
    return imul(rotate(imul(b, 5), 7), 9);
  }
  const random = () => ((nextBits() >>> 5) * 2 ** 26 + (nextBits() >>> 6)) / 2 ** 53;
  // Bound, so that it shows no source.
  const bound = random.bind(undefined);
  defineProperty(bound, "name", { value: "random" });
  return bound;
}

export function randomFromKernel(engine: Engine): () => number {
  const words = new Int32Array(4);
  const bytes = new NativeUint8Array(words.buffer);
  return randomFrom(() => {
    if (engine.fillRandom(bytes)) return words;
    throw new NativeError("The system gave no random bytes");
  });
}
