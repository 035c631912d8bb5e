// Checks of arguments. Their errors have Node's names and codes.

export function refuse(Kind: new (message: string) => Error, code: string, message: string): never {
  throw Object.assign(new Kind(message), { code });
}

export function refuseType(name: string, wanted: string, value: unknown): never {
  const received = value === undefined || value === null ? String(value) : `type ${typeof value}`;
  const message = `The "${name}" argument must be ${wanted}. Received ${received}`;
  refuse(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

export function refuseRange(name: string, wanted: string, value: number | bigint): never {
  const message = `The value of "${name}" is out of range. It must be ${wanted}. Received ${value}`;
  refuse(RangeError, "ERR_OUT_OF_RANGE", message);
}

export function refuseBounds(name?: string): never {
  const message = name
    ? `"${name}" is outside of buffer bounds`
    : "Attempt to access memory outside buffer bounds";
  refuse(RangeError, "ERR_BUFFER_OUT_OF_BOUNDS", message);
}

export function checkedBytes(value: unknown, name: string): Uint8Array {
  return value instanceof Uint8Array ? value : refuseType(name, "a Buffer or Uint8Array", value);
}

export function checkedNumber(value: unknown, name: string): number {
  return typeof value === "number" ? value : refuseType(name, "a number", value);
}

export function checkedInteger(value: unknown, name: string): number {
  const number = checkedNumber(value, name);
  return Number.isInteger(number) ? number : refuseRange(name, "an integer", number);
}

export function within(value: number, name: string, least = 0, most = Number.MAX_SAFE_INTEGER) {
  if (value >= least && value <= most) return value;
  return refuseRange(name, `>= ${least} and <= ${most}`, value);
}

/** An offset or a length, which is `fallback` if it is left out. */
export function checkedOffset(value: unknown, name: string, fallback: number, most?: number) {
  return value === undefined ? fallback : within(checkedInteger(value, name), name, 0, most);
}
