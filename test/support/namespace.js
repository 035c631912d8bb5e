import { start } from "./processes.js";

const NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

/**
 * Runs Node in a PID namespace and a session of its own, so that a stray signal harms nothing else.
 * It fails unless a bystander in the same process group survives. Root has no limit on processes,
 * so `isRootless` makes it another user.
 */
export function inNamespace(flags, setUp, args, env, { isRootless = false } = {}) {
  const user = isRootless && process.getuid() === 0 ? NOBODY : [];
  const unshare = ["unshare", "--map-current-user", "--pid", "--kill-child", ...flags];
  const shell = ["setsid", "sh", "-ec", `${setUp}; sleep 60 & "$@"; kill -0 $!`, "sh"];
  const [command, ...rest] = [...user, ...unshare, ...shell, process.execPath, ...args];
  return start(command, rest, { env, timeout: 50_000, killSignal: "SIGKILL" }).done;
}
