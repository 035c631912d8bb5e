import { isRecord } from "./schema.js";

/** In lower-case hex. node:crypto is loaded on first use, which keeps it out of a host's start. */
export function sha256(data: string | Uint8Array): string {
  return process.getBuiltinModule("node:crypto").hash("sha256", data);
}

/**
 * RFC 8785, which writes scalars as JavaScript does and sorts keys by their UTF-16 units. It does not
 * recurse, since a run's input can be deeper than the stack.
 */
export function canonicalJson(root: unknown): string {
  let text = "";
  const pending: [before: string, value?: unknown][] = [["", root]];
  for (let next; (next = pending.pop());) {
    const [before, value] = next;
    text += before;
    if (Array.isArray(value)) {
      text += "[";
      pending.push(["]"]);
      for (let at = value.length; at-- > 0;) pending.push([at > 0 ? "," : "", value[at]]);
    } else if (isRecord(value)) {
      text += "{";
      pending.push(["}"]);
      const keys = Object.keys(value).filter((key) => value[key] !== undefined);
      for (const [at, key] of [...keys.toSorted().entries()].toReversed()) {
        pending.push([`${at > 0 ? "," : ""}${JSON.stringify(key)}:`, value[key]]);
      }
    } else if (value !== undefined) text += JSON.stringify(value);
  }
  return text;
}
