// Why a worker ended, in words that tell an operator what to do about it.
import { constants } from "node:os";
// A named import would fail in an old Node before it is told which Node sealrun needs.
import util from "node:util";

const START_ERROR = /^\w*Error\b.*/m;
const SHORTAGES = ["EAGAIN", "ENOMEM", "EMFILE", "ENFILE"];

export interface Exit {
  status?: number | null;
  signal?: string | null | undefined;
  /** Why it never started. */
  error?: NodeJS.ErrnoException | undefined;
  /** The end of what a whole Node wrote to stderr. No cell has that pipe. */
  log?: string;
  /** It was the worker's template that ended in this way. */
  isTemplate?: boolean;
}

/** From a status of `waitpid`, or the negative errno of a fork that failed. */
export function exitOf(report: number): Exit {
  if (report < 0) {
    return {
      error: Object.assign(new Error(util.getSystemErrorMessage(report)), { errno: report }),
    };
  }
  const isStopped = (report & 0xff) === 0x7f;
  const number = isStopped ? report >> 8 : report & 0x7f;
  const [signal] = Object.entries(constants.signals).find(([, each]) => each === number) ?? [];
  return { status: report >> 8, signal };
}

/** Whether the end of another worker may make room for this one. */
export function isShortage({ error }: Exit): boolean {
  return SHORTAGES.some((name) => Reflect.get(constants.errno, name) === -(error?.errno ?? 0));
}

export const CRASH_ADVICE =
  'Run "sealrun doctor", and check the limits on processes and address space';

export function describeExit({ status, signal, error, log = "", isTemplate }: Exit): string {
  const startError = error?.message ?? START_ERROR.exec(log)?.[0];
  if (error?.errno === -constants.errno.EAGAIN) {
    return `${startError}. Raise the limit on processes (ulimit -u, or the container's pids limit)`;
  }
  if (startError) return startError;
  const ended = `${isTemplate ? "its template" : "it"} ended with ${signal ?? `status ${status}`}`;
  if (signal === "SIGKILL") {
    return (
      `${ended}, which sealrun did not send. If the kernel's log shows that memory ran out, ` +
      `lower limits.totalMemoryMb or limits.memoryMb`
    );
  }
  if (signal === "SIGXCPU") return `${ended}. Raise the CPU time limit of this process (ulimit -t)`;
  if (!signal || /SEGV|BUS|ILL|TRAP|FPE|ABRT/.test(signal)) return `${ended}. ${CRASH_ADVICE}`;
  return `${ended}, which another process sent. Signal only the application, not its workers`;
}
