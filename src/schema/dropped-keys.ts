// Finds the keys of an input that a library's schema drops in silence. A key that is missing from the
// output may also have been renamed on purpose, but then the schema has read it.
import { isDeepStrictEqual } from "node:util";
import { nearest } from "../plumbing/nearest.js";
import { isRecord } from "../plumbing/schema.js";
import { type Issue, MOST_ISSUES } from "./verdict.js";

export type Validated =
  | { readonly value: unknown; readonly issues?: undefined }
  | { readonly issues: readonly Issue[] };

type Validate = (value: unknown) => Validated | Promise<Validated>;

interface Dropped {
  holder: object;
  key: string;
  path: string[];
  /** The keys that only the holder's output has. */
  added: string[];
}

/** No schema that looks at a key's value takes this. */
const MISFIT = Symbol("misfit");

/** Watching is slow, so any further key counts as read. */
const MOST_WATCHED_KEYS = 10_000;

const hasMembers = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !ArrayBuffer.isView(value);

function objectsIn(root: unknown): Set<object> {
  const found = new Set([root].filter(hasMembers));
  for (const each of found) {
    for (const inner of Object.values(each)) if (hasMembers(inner)) found.add(inner);
  }
  return found;
}

/** Getters, for a while. A proxy would reach the tool wherever the schema passes a part on as it is. */
function watchReads(input: unknown) {
  const reads = new Map<object, Set<string>>();
  const undoings: (() => void)[] = [];
  for (const holder of objectsIn(input)) {
    if (Array.isArray(holder)) continue;
    if (undoings.length + Object.keys(holder).length > MOST_WATCHED_KEYS) break;
    const read = new Set<string>();
    reads.set(holder, read);
    for (let [key, value] of Object.entries(holder)) {
      const get = () => (read.add(key), value);
      const set = (next: unknown) => void (value = next);
      Reflect.defineProperty(holder, key, { get, set });
      undoings.push(() => {
        if (Object.getOwnPropertyDescriptor(holder, key)?.get !== get) return;
        Reflect.defineProperty(holder, key, { value, writable: true });
      });
    }
  }
  return { reads, stop: () => undoings.forEach((undo) => undo()) };
}

/** `unused` holds the keys that were read, and for which nothing new stands in the output. */
function findDropped(input: unknown, output: unknown, reads: Map<object, Set<string>>) {
  const [unread, unused]: [Dropped[], Dropped[]] = [[], []];
  const passedOn = objectsIn(output);
  function compare(holder: unknown, given: unknown, at: string[]): void {
    if (!hasMembers(holder) || passedOn.has(holder)) return;
    const read = reads.get(holder);
    // Such a part was not parsed at all, as under `z.any()`.
    if (read?.size === 0 && !isRecord(given)) return;
    const added = Object.keys(isRecord(given) ? given : {}).filter(
      (key) => !Object.hasOwn(holder, key),
    );
    for (const [key, inner] of Object.entries(holder)) {
      const isKept = Array.isArray(holder) || Object.hasOwn(Object(given), key);
      if (isKept && !hasMembers(inner)) continue;
      const path = [...at, key];
      if (isKept) compare(inner, Object(given)[key], path);
      else if (read?.has(key) === false) unread.push({ holder, key, path, added });
      else if (isRecord(given) && added.length === 0) unused.push({ holder, key, path, added });
      else compare(inner, undefined, path);
    }
  }
  compare(input, output, []);
  return { unread, unused };
}

/** True if only a union's branch that then failed has read these keys, and no transform has. */
async function areIgnored(keys: Dropped[], validate: Validate, input: unknown, output: unknown) {
  using undoings = new DisposableStack();
  for (const { holder, key } of keys) {
    const value: unknown = Reflect.get(holder, key);
    Reflect.set(holder, key, MISFIT);
    undoings.defer(() => void Reflect.set(holder, key, value));
  }
  try {
    const checked = await validate(input);
    return !checked.issues && isDeepStrictEqual(checked.value, output);
  } catch {
    return false;
  }
}

function toIssue({ key, path, added }: Dropped): Issue {
  const meant = nearest(key, added);
  const hint = meant === undefined ? "" : `. The nearest is "${meant}"`;
  return { path, message: `would be dropped by this tool's schema${hint}` };
}

/** Validates an input, which must be the caller's own copy, and refuses a key that would be lost. */
export async function validateWhole(validate: Validate, input: unknown): Promise<Validated> {
  const { reads, stop } = watchReads(input);
  const checked = await (async () => validate(input))().finally(stop);
  if (checked.issues) return checked;
  const { unread, unused } = findDropped(input, checked.value, reads);
  const isInDoubt = unread.length === 0 && unused.length > 0;
  const lost =
    isInDoubt && (await areIgnored(unused, validate, input, checked.value)) ? unused : unread;
  return lost.length > 0 ? { issues: lost.slice(0, MOST_ISSUES).map(toIssue) } : checked;
}
