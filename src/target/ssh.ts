// The system's ssh as a carrier: one master connection, and a session on it for each command.
import { once } from "node:events";
import { join } from "node:path";
import { SealrunError } from "../contract/errors.js";
import { makeSocketDirectory } from "../plumbing/socket-directory.js";
import { spawn } from "../plumbing/spawn.js";
import type { Carrier } from "./carrier.js";
import type { SshUrl } from "./ssh-url.js";

const FIRST_SESSION_MS = 2000;

const options = (...settings: string[]): string[] => settings.flatMap((each) => ["-o", each]);

/** The command line wins over the operator's configuration, which decides all the rest. */
const MASTER_OPTIONS = options(
  "ControlMaster=yes",
  // Its sessions end with this process, however that ends, and then it does too.
  "ControlPersist=10",
  "ForwardAgent=no",
  "ForwardX11=no",
  "GSSAPIDelegateCredentials=no",
  "ClearAllForwardings=yes",
  "Tunnel=no",
  "PermitLocalCommand=no",
  "RemoteCommand=none",
  // Only the first SetEnv counts, and it cannot be empty.
  "SetEnv=SEALRUN=1",
  "ServerAliveInterval=10",
  "ServerAliveCountMax=3",
);

/** No configuration, so no SendEnv. Without the proxy, a lost master would mean a new connection. */
const SESSION_OPTIONS = [
  "-F",
  "/dev/null",
  "-e",
  "none",
  ...options("ProxyCommand=false", "LogLevel=ERROR"),
];

/** A jump host's ssh stays in the terminal's group, so it must inherit a deafness to Ctrl-C. */
async function startMaster(args: string[]): Promise<unknown> {
  const master = spawn("/bin/sh", ["-c", 'trap "" INT; exec ssh "$@"', "sh", ...args], {
    stdio: ["ignore", "ignore", "inherit"],
  });
  const giveUp = (): void => void master.kill();
  process.on("SIGINT", giveUp);
  const [status, signal]: unknown[] = await once(master, "exit").finally(() =>
    process.off("SIGINT", giveUp),
  );
  return status ?? signal;
}

/** ssh talks to the operator's terminal itself, for a passphrase or a new host key. */
export async function connectSsh({ host, user, port }: SshUrl): Promise<Carrier> {
  await using stack = new AsyncDisposableStack();
  const socket = join(stack.use(makeSocketDirectory(process.env.XDG_RUNTIME_DIR)).path, "ssh");
  const control = ["-S", socket.replaceAll("%", "%%")];
  const session = (flags: string[], ...command: string[]) =>
    spawn("ssh", [...SESSION_OPTIONS, ...control, ...flags, "--", "target", ...command], {
      env: { PATH: process.env.PATH, HOME: process.env.HOME, TERM: "dumb" },
      // Ctrl-C goes to the terminal's whole group, and is the application's to handle.
      detached: true,
    });

  const address = [...(user ? ["-l", user] : []), ...(port ? ["-p", port] : []), "--", host];
  const status = await startMaster(["-f", "-N", ...control, ...MASTER_OPTIONS, ...address]);
  if (status !== 0) {
    throw new SealrunError("unavailable", `ssh could not connect to ${host} (${String(status)})`);
  }
  stack.defer(async () => {
    // If this cannot be started, the master still ends by itself once it has no sessions.
    await once(session(["-O", "exit"]), "close").catch(() => {});
  });

  // OpenSSH turns Nagle's algorithm off only if the first session has a terminal. With it on, a
  // reply of two packets waits 40 ms for an acknowledgement.
  const first = session(["-tt"], "true");
  for (const output of [first.stdout, first.stderr]) output.resume();
  first.stdin.end();
  // Only its start matters. A login file may keep the terminal for ever, as `exec tmux` does.
  const timer = setTimeout(() => first.kill("SIGKILL"), FIRST_SESSION_MS);
  await once(first, "exit").finally(() => clearTimeout(timer));

  const connection = stack.move();
  return {
    start: (commandLine, isTerminal) => session([isTerminal ? "-tt" : "-T"], commandLine),
    isFull: (complaint) => complaint.includes("Session open refused by peer"),
    [Symbol.asyncDispose]: () => connection.disposeAsync(),
  };
}
