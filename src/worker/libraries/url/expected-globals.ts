// Stands in for the globals that whatwg-url reads as it loads. A program may have replaced the first two.
export { TextDecoder, TextEncoder } from "@exodus/bytes/encoding-lite.js";

/** A cell has no shared memory. Only this prototype's getters are read, and no URL calls them. */
export const SharedArrayBuffer = {
  prototype: {
    get byteLength(): never {
      throw new TypeError("Not a SharedArrayBuffer");
    },
    get growable(): never {
      throw new TypeError("Not a SharedArrayBuffer");
    },
  },
};
