// Node's `Buffer`, without its pool: each one that is allocated has zeroed memory of its own.
import type { WebLibrary } from "../guest/web.js";
import { refuseType } from "./buffer/arguments.js";
import { Bytes, STATICS } from "./buffer/create.js";
import { METHODS } from "./buffer/methods.js";
import { NUMBER_METHODS } from "./buffer/numbers.js";
import { SEARCH_METHODS } from "./buffer/search.js";

/** Not a class, since old packages call it without `new`. */
function Buffer(value: unknown, encodingOrOffset?: unknown, length?: unknown): Bytes {
  if (typeof value !== "number") return STATICS.from(value, encodingOrOffset, length);
  if (typeof encodingOrOffset === "string") refuseType("string", "a string", value);
  return STATICS.alloc(value);
}

// Assigned, so that they are enumerable as in Node. Packages such as safer-buffer copy them.
Object.assign(Buffer, STATICS, { prototype: Bytes.prototype });
Object.assign(Bytes.prototype, NUMBER_METHODS, SEARCH_METHODS, METHODS);
Object.defineProperty(Bytes.prototype, "constructor", { value: Buffer });
Object.defineProperty(Buffer, Symbol.species, { value: Bytes, configurable: true });
Object.setPrototypeOf(Buffer, Uint8Array);

export default (() => ({ Buffer })) satisfies WebLibrary;
