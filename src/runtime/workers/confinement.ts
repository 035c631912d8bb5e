// What `requireConfinement` means.
import type { Confinement } from "../../addon/addon.js";

const NO_LANDLOCK =
  "Landlock is not in force, so code that broke out of V8 could read files outside the root. " +
  "Use Linux 5.13 or later with Landlock enabled, or set requireConfinement = false";

let hasWarned = false;

/** Gives a function that says why a worker may run nothing. Only a worker with a root opens files. */
export function judgeConfinement(
  isRequired: boolean | undefined,
  hasRoot: boolean,
  warn: (message: string) => void,
) {
  return ({ seccomp, landlock }: Confinement): string | undefined => {
    if (!(isRequired ?? process.platform === "linux")) return undefined;
    if (!seccomp) {
      return "confinement is required, and seccomp is not in force. To run code without it, set requireConfinement = false";
    }
    if (landlock || !hasRoot) return undefined;
    if (isRequired) return "confinement is required, and Landlock is not in force";
    if (!hasWarned) warn(NO_LANDLOCK);
    hasWarned = true;
    return undefined;
  };
}
