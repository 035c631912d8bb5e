// Checks a value against a JSON Schema, and never holds up the application for long. A check that is
// sure to be quick is made at once. Any other goes to a thread, which can be stopped.
import { setImmediate as nextTurn } from "node:timers/promises";
import { toDocument } from "./document.js";
import type { Checker } from "./engine.js";
import { refuseIdleKeywords, type Schema } from "./keywords.js";
import { checkInThread, type Checking } from "./threads.js";
import type { Purpose, Verdict } from "./verdict.js";

/** Within both, a check takes a few milliseconds. */
const QUICK_LENGTH = 32 * 1024;
const QUICK_VISITS = 3000;
/** Many quick checks together give the event loop a turn this often. */
const TURN_MS = 10;

const compiled = new WeakMap<object, Map<Purpose, Promise<{ document: Schema; check: Checker }>>>();

/** The engine is loaded only when a JSON Schema is first needed. */
async function compile(schema: object, purpose: Purpose) {
  const document = toDocument(schema);
  const { compileSchema } = await import("./engine.js");
  return { document, check: await compileSchema(document, purpose) };
}

function compileOnce(schema: object, purpose: Purpose) {
  const byPurpose = compiled.get(schema) ?? new Map<Purpose, ReturnType<typeof compile>>();
  const compiling = byPurpose.get(purpose) ?? compile(schema, purpose);
  compiled.set(schema, byPurpose.set(purpose, compiling));
  return compiling;
}

let spentMs = 0;
let turn: Promise<void> | undefined;

/** Bytes stand for an object with this one key. So they fit only an object that takes any key. */
const BYTES = "\0bytes";
const withoutBytes = (_key: string, value: unknown) =>
  ArrayBuffer.isView(value) ? { [BYTES]: true } : value;

function blameBytes(verdict: Verdict): Verdict {
  const { path } =
    [...verdict.unlisted, ...verdict.issues].find((each) => each.path?.at(-1) === BYTES) ?? {};
  if (!path) return verdict;
  const issue = { path: path.slice(0, -1), message: "must be an object, and not bytes" };
  return { issues: [issue], unlisted: [] };
}

/** Rejects with a `SchemaFault` if the schema cannot be used, and if the signal aborts. */
export async function checkJson(
  schema: object,
  value: unknown,
  purpose: Purpose,
  checking: Checking = {},
): Promise<Verdict> {
  const { document, check } = await compileOnce(schema, purpose);
  // oxlint-disable-next-line no-unmodified-loop-condition -- the turn resets it
  while (spentMs > TURN_MS) await turn;
  const began = performance.now();
  const json = JSON.stringify(value, withoutBytes) ?? "null";
  const verdict = json.length > QUICK_LENGTH ? undefined : check(JSON.parse(json), QUICK_VISITS);
  spentMs += performance.now() - began;
  if (spentMs > TURN_MS) turn = nextTurn().then(() => void (spentMs = 0));
  return blameBytes(
    verdict ??
      (await checkInThread({ schemaJson: JSON.stringify(document), json, purpose }, checking)),
  );
}

/** Rejects with a `SchemaFault` for a schema that would not check what its author wrote. */
export async function vetSchema(schema: object): Promise<void> {
  const { document } = await compileOnce(schema, "standard");
  refuseIdleKeywords(document);
}
