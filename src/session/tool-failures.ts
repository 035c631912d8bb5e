// What a tool can throw, and what each kind means for its run.
import { SealrunError } from "../contract/errors.js";
import { isRecord } from "../plumbing/schema.js";
import { encodeValue } from "./values.js";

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

export const isInDoubt = (thrown: unknown): boolean =>
  thrown instanceof SealrunError && thrown.code === "outcome_unknown";

const NO_REASON = "the tool failed, and gave no reason";
const MAX_DATA_LENGTH = 4096;
/** What tells of a failure in an object that has no JSON, such as a `Response`. */
const TELLING_FIELDS = ["name", "code", "status", "statusCode", "statusText", "error", "reason"];

function jsonOf(data: object): string | undefined {
  try {
    const json = encodeValue(data, "", "lossy", MAX_DATA_LENGTH);
    return json === "{}" || json === "" ? undefined : json;
  } catch {
    return undefined;
  }
}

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
  const fields = TELLING_FIELDS.map((key) => [key, Reflect.get(thrown, key)]).filter(
    ([, value]) => typeof value === "string" || typeof value === "number",
  );
  return jsonOf(isRecord(message) ? message : thrown) ?? jsonOf(Object.fromEntries(fields));
}

/** What the program is told of whatever a tool threw. It never throws, and is never empty. */
export function failureMessage(thrown: unknown): string {
  try {
    return describe(thrown) || NO_REASON;
  } catch {
    return NO_REASON;
  }
}
