// What a tool can throw, and what each kind means for its run.
import { SealrunError } from "../contract/errors.js";
import { isRecord } from "../plumbing/schema.js";

/**
 * A callback of the application's threw its `cause` inside a tool. That is the application's to see
 * and not the program's, so the run ends and rejects with it.
 */
export class CallbackFailure extends Error {
  constructor(cause: unknown) {
    super("a callback of the application failed", { cause });
  }
}

/** The call may have happened, and has no result. Under Codex's rules the program gets `standIn`. */
export class LostResult extends SealrunError {
  readonly standIn: unknown;

  constructor(message: string, standIn: unknown) {
    super("outcome_unknown", message);
    this.standIn = standIn;
  }
}

/** Its server was already gone. The run ends as for a lost result, but leaves nothing in doubt. */
export class UnsentCall extends LostResult {}

export const isInDoubt = (thrown: unknown): boolean =>
  thrown instanceof SealrunError && thrown.code === "outcome_unknown";

const NO_REASON = "the tool failed, and gave no reason";
const [MAX_TEXT_LENGTH, MAX_FIELDS, MAX_DEPTH] = [500, 10, 3];
/** Only these are followed into an object. Another, such as a request's settings, may hold a secret. */
const NESTED_FIELD = /^(\d+|errors?|message|cause|reason|details?|data|body|issues)$/;
/** A `Response` has these, though not as its own. */
const INHERITED_FIELDS = ["status", "statusText"];

/** The part of some thrown data that tells what went wrong. */
function tellingPart(value: unknown, depth = 0): unknown {
  if (typeof value === "string" && value.length > MAX_TEXT_LENGTH) {
    return `${value.slice(0, MAX_TEXT_LENGTH)}…`;
  }
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return value;
  if (depth > MAX_DEPTH || ArrayBuffer.isView(value)) return undefined;
  if (value instanceof Error) return tellingPart(value.message);
  if ("toJSON" in value && typeof value.toJSON === "function") {
    return tellingPart(value.toJSON(), depth + 1);
  }
  const fields = [...new Set([...Object.keys(value).slice(0, MAX_FIELDS), ...INHERITED_FIELDS])]
    .map((key): [string, unknown] => [key, Reflect.get(value, key)])
    .filter(([key, field]) => field !== undefined && (!isObject(field) || NESTED_FIELD.test(key)))
    .map(([key, field]) => [key, tellingPart(field, depth + 1)]);
  return Array.isArray(value) ? fields.map(([, field]) => field) : Object.fromEntries(fields);
}

const isObject = (value: unknown): boolean => typeof value === "object" && value !== null;

function describe(thrown: unknown): string | undefined {
  if (thrown === undefined || thrown === null) return undefined;
  // oxlint-disable-next-line typescript/no-base-to-string -- it is no object
  if (typeof thrown !== "object") return String(thrown);
  const message: unknown = Reflect.get(thrown, "message");
  if (typeof message === "number" || (typeof message === "string" && message)) return `${message}`;
  if (thrown instanceof Error && !isRecord(message)) {
    const { code, errors, cause }: Record<string, unknown> = Object(thrown);
    const reasons = [errors, cause].flat().flatMap((each) => Object(each).message || []);
    const heading = typeof code === "string" ? `${thrown.name} ${code}` : thrown.name;
    return reasons.length > 0 ? `${heading}: ${reasons.join("; ")}` : heading;
  }
  const json = JSON.stringify(tellingPart(isRecord(message) ? message : thrown));
  return json === "{}" ? undefined : json;
}

/** What the program is told of whatever a tool threw. It never throws, and is never empty. */
export function failureMessage(thrown: unknown): string {
  try {
    return describe(thrown) || NO_REASON;
  } catch {
    return NO_REASON;
  }
}
