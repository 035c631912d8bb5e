// A schema object as a JSON document. An object can contain itself, or hold one part many times over,
// where a document has a `$ref`.
import { isRecord } from "../plumbing/schema.js";
import { holdingOf, type Schema } from "./keywords.js";

/** Up to here a part that is used again is written out again, which is easier to read. */
const MOST_REPEATED_PARTS = 2000;

const stepOf = (key: string): string =>
  `/${encodeURIComponent(key.toWellFormed().replaceAll("~", "~0").replaceAll("/", "~1"))}`;

function decoded(reference: string): string {
  try {
    return decodeURIComponent(reference);
  } catch {
    return reference; // A generator has left a bare `%` in a name.
  }
}

/** Follows a JSON pointer within the document. No other reference is looked up. */
export function resolve(root: unknown, reference: unknown): unknown {
  if (typeof reference !== "string" || !/^#(\/|$)/.test(reference)) return undefined;
  let node = root;
  for (const step of decoded(reference).split("/").slice(1)) {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    if (typeof node !== "object" || node === null || !Object.hasOwn(node, key)) return undefined;
    node = Reflect.get(node, key);
  }
  return node;
}

/** A copy of a schema, with `change` applied to each schema that it holds directly. */
export function mapSubschemas(
  schema: Schema,
  change: (inner: unknown, pointer: string) => unknown,
): Schema {
  const entries = Object.entries(schema).flatMap(([key, value]): [string, unknown][] => {
    if (value === undefined) return [];
    // OpenAPI's `components.schemas` may name a schema `example`, or like any other keyword.
    const holding = key === "schemas" ? "map" : holdingOf(key, value);
    const member = (inner: unknown, name: string) => change(inner, stepOf(key) + stepOf(name));
    if (holding === "list" && Array.isArray(value)) {
      return [[key, value.map((inner, index) => member(inner, String(index)))]];
    }
    if (holding === "map" && isRecord(value)) {
      const members = Object.entries(value).filter(([, inner]) => inner !== undefined);
      return [
        [key, Object.fromEntries(members.map(([name, inner]) => [name, member(inner, name)]))],
      ];
    }
    // A `$ref` can lead into any other object, such as OpenAPI's `components`.
    return [[key, holding === "schema" || !holding ? change(value, stepOf(key)) : value]];
  });
  return Object.fromEntries(entries);
}

export function withoutFormats({ format, ...rest }: Schema): Schema {
  const kept = typeof format === "string" ? rest : { ...rest, format };
  return mapSubschemas(kept, (inner) => (isRecord(inner) ? withoutFormats(inner) : inner));
}

export function toDocument(root: object): Schema {
  const pointers = new Map<object, string>();
  const open = new Set<object>();
  let repeats = 0;
  function copy(part: unknown, pointer: string): unknown {
    if (!isRecord(part)) return part;
    const first = pointers.get(part);
    if (first === undefined) pointers.set(part, pointer);
    else if (open.has(part) || repeats++ >= MOST_REPEATED_PARTS) return { $ref: first };
    open.add(part);
    const copied = mapSubschemas(part, (inner, step) => copy(inner, pointer + step));
    open.delete(part);
    return copied;
  }
  return Object(copy(root, "#"));
}
