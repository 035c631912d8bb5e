import { isRecord } from "./schema.js";

/** In lower-case hex. node:crypto is loaded on first use, which keeps it out of a host's start. */
export function sha256(data: string | Uint8Array): string {
  return process.getBuiltinModule("node:crypto").hash("sha256", data);
}

/** RFC 8785, which writes scalars as JavaScript does and sorts keys by their UTF-16 units. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isRecord(value)) return JSON.stringify(value);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  const toMember = (key: string) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`;
  return `{${keys.toSorted().map(toMember).join(",")}}`;
}
