// Why a worker ended, in words that tell an operator what to do about it.

const CRASHES = ["SIGSEGV", "SIGBUS", "SIGILL", "SIGTRAP", "SIGFPE", "SIGABRT"];
/** The lines in which V8, Node and the C++ library say why they give up. None quotes a program. */
const FATAL_LINE =
  /^(?:# (?:Check failed|Fatal|unreachable)|FATAL ERROR|terminate called| +what\(\):).*/gm;
const START_ERROR = /^\w*Error\b.*/m;

export interface Exit {
  status: number | null;
  signal: string | null;
  wasReady: boolean;
  /** The end of what it wrote to stderr. */
  log: string;
}

export function describeExit({ status, signal, wasReady, log }: Exit): string {
  const startError = wasReady ? undefined : START_ERROR.exec(log)?.[0];
  if (startError) return startError;
  const fatal = log
    .match(FATAL_LINE)
    ?.at(-1)
    ?.replace(/^[# ]+/, "");
  const ended = `it ended with ${signal ?? `status ${status}`}${fatal ? ` (${fatal})` : ""}`;
  if (signal === "SIGKILL") {
    return (
      `${ended}, which sealrun did not send. If the kernel's log shows that memory ran out, ` +
      `lower limits.totalMemoryMb or limits.memoryMb`
    );
  }
  if (signal === "SIGXCPU") return `${ended}. Raise the CPU time limit of this process (ulimit -t)`;
  if (signal !== null && !CRASHES.includes(signal)) {
    return `${ended}, which another process sent. Signal only the application, not its workers`;
  }
  return (
    `${ended}. Run "sealrun doctor", and check the limits on threads and address space. ` +
    `If a program causes this, give each user a tenant so that it harms no other`
  );
}
