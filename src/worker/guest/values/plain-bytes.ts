// Takes the Buffers out of a value that is leaving the cell. `JSON.stringify` calls `toJSON` before
// its replacer, and a Buffer's makes an array that is many times its size.
import {
  get,
  getOwnPropertyDescriptor,
  hasOwn,
  isArray,
  keys,
  setPrototypeOf,
} from "../intrinsics.js";
import { plainViewOf } from "./byte-methods.js";

/** Calls no getter, so the program cannot tell that a value with no Buffer was searched. */
function holdsBuffer(holder: object, key: string | number): boolean {
  const slot = getOwnPropertyDescriptor(holder, key);
  return slot !== undefined && hasOwn(slot, "value") && plainViewOf(slot.value) !== undefined;
}

/** The holder, or else a copy that has a plain Uint8Array in place of each Buffer. */
export function withPlainBytes(holder: object): object {
  const names = isArray(holder) ? undefined : keys(holder);
  const count: number = get(names ?? holder, "length");
  let index = 0;
  while (index < count && !holdsBuffer(holder, names?.[index] ?? index)) index++;
  if (index >= count) return holder;
  const copy: Record<string | number, unknown> = setPrototypeOf(names ? {} : [], null);
  for (index = 0; index < count; index++) {
    const key = names?.[index] ?? index;
    const member: unknown = get(holder, key);
    copy[key] = plainViewOf(member) ?? member;
  }
  return copy;
}
