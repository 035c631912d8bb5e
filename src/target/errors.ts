import { REFUSED } from "./script.js";

/** A request failed on the target. The message may be shown to a model. */
export class TargetError extends Error {
  readonly kind: "notFound" | "refused" | "failed";

  constructor(kind: TargetError["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}

export const NOT_FOUND = "No such file or directory";
export const DENIED = "Permission denied";

/** Utilities end a complaint with the system's words for the error, after any name that they quote. */
export function errorOfScript(status: number, complaint: string): TargetError {
  const text = complaint.trim();
  if (status === REFUSED) return new TargetError("refused", text);
  if (text.startsWith("bwrap: ")) return new TargetError("failed", text);
  const reason = text.split(": ").at(-1) || `a utility failed with status ${status}`;
  if (reason === NOT_FOUND) return new TargetError("notFound", reason);
  const isRefusal = [DENIED, "Operation not permitted", "Invalid argument"].includes(reason);
  return new TargetError(isRefusal ? "refused" : "failed", reason === "not found" ? text : reason);
}
