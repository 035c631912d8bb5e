// A command on the target. A shell stays as its parent, to tell of its start and its exit status.
import { shellQuote } from "../plumbing/shell.js";
import { type Channel, HEARTBEAT_SECONDS, type Stream } from "./channels.js";
import { DENIED, NOT_FOUND, TargetError } from "./errors.js";
import { Marks } from "./marks.js";
import type { Policy } from "./sandbox.js";
import { fail, words } from "./script.js";
import type { Target } from "./target.js";

const STARTED = "STARTED";
const ALIVE = "ALIVE";
const KILLED_STATUS = 137;
/** A handler, not an ignored signal, which the command would inherit. */
const OUTLIVE_SIGNALS = "trap : INT QUIT TERM";

export interface Command {
  argv: [executable: string, ...string[]];
  directory: string;
  /** Names to keep from the login's environment, and values to set. There are no others. */
  inherited: string[];
  variables: Record<string, string>;
  input: "terminal" | "pipe" | "none";
  policy: Policy | undefined;
}

/** `exited` and `closed` come once each, in that order, unless the connection is lost. */
export interface ProcessListener {
  /** While the result is pending, no more is read. */
  output(stream: Stream, bytes: Buffer): Promise<void> | undefined;
  exited(status: number): void;
  closed(): void;
}

function scriptOf(command: Command, env: string, marks: Marks): string {
  const { argv, directory, inherited, variables, input } = command;
  const [executable] = argv;
  const onBoth = (word: string) =>
    marks.print(word) + (input === "terminal" ? "" : `; ${marks.print(word)} >&3`);
  const search = variables.PATH === undefined ? "" : `PATH=${shellQuote(variables.PATH)};`;
  const check = executable.includes("/")
    ? `[ -e "$1" ] || ${fail(NOT_FOUND)}; [ -f "$1" ] && [ -x "$1" ] || ${fail(DENIED)}`
    : `(${search} command -v -- "$1") >/dev/null || ${fail(NOT_FOUND)}`;
  const environment = [
    ...inherited.map((name) => `\${${name}+"${name}=$${name}"}`),
    ...Object.entries(variables).map(([name, value]) => shellQuote(`${name}=${value}`)),
  ];
  // env would take such a program for a variable.
  const viaShell = executable.includes("=") ? `/bin/sh -c 'exec "$0" "$@"'` : "";
  // The shell's own stderr is closed, or it would announce a death by signal.
  return `${OUTLIVE_SIGNALS}
    set -- ${words(argv)}
    cd -P -- ${shellQuote(directory)} 2>/dev/null || ${fail(NOT_FOUND)}
    ${check}
    exec 3>&2 2>/dev/null ${input === "none" ? "</dev/null" : ""}
    (${onBoth(STARTED)}; exec ${shellQuote(env)} -i -- ${environment.join(" ")} ${viaShell} "$@" 2>&3 3>&- 5>&-)
    set -- $?; ${onBoth("$1")}`;
}

/**
 * An interrupt kills bubblewrap's outer process, so the end of the shell inside is awaited, as the
 * end of descriptor 5. Killing the group then ends the sandbox, with all that was left in it.
 */
const thenEndSandbox = (confined: string): string =>
  `${OUTLIVE_SIGNALS}; exec 4>&1; : "$({ ${confined}\n} 5>&1 >&4 4>&-)"; kill -KILL 0`;

/** The input is the command's, so it is the target that keeps a quiet command's session in use. */
const withHeartbeat = (script: string, marks: Marks): string => `(trap '' TERM
    while command -p sleep ${HEARTBEAT_SECONDS} 3>&- && kill -0 $$; do ${marks.print(ALIVE)} >&3; done
  ) 3>&2 >/dev/null 2>&1 &
  trap "kill -KILL $! 2>/dev/null" EXIT
  ${script}`;

export class RemoteProcess {
  readonly #target: Target;
  readonly #listener: ProcessListener;
  readonly #streams: number;
  readonly #isSandboxed: boolean;
  readonly #held = new DisposableStack();
  readonly #started = Promise.withResolvers<void>();
  readonly #startedStreams = new Set<Stream>();
  readonly #statuses: number[] = [];
  #channel: Channel | undefined;
  #complaint = "";
  #hasExited = false;

  static async start(target: Target, command: Command, listener: ProcessListener) {
    const process = new RemoteProcess(target, command, listener);
    await Promise.all([process.#open(command), process.#started.promise]).catch((error) => {
      process.#held.dispose();
      throw error;
    });
    return process;
  }

  private constructor(target: Target, { input, policy }: Command, listener: ProcessListener) {
    this.#target = target;
    this.#listener = listener;
    this.#streams = input === "terminal" ? 1 : 2;
    this.#isSandboxed = policy !== undefined;
  }

  get isRunning(): boolean {
    return !this.#hasExited;
  }

  /** Resolves to false if the input has closed. */
  write(bytes: Buffer): Promise<boolean> {
    return new Promise((resolve) =>
      this.#channel?.child.stdin.write(bytes, (error) => resolve(!error)),
    );
  }

  async interrupt(): Promise<void> {
    if (this.#channel && this.isRunning) await this.#target.signal(this.#channel.group, "INT");
  }

  /** Kills the whole group, with anything that has outlived the command. */
  async kill(): Promise<void> {
    if (!this.#channel || this.#held.disposed) return;
    await this.#target.signal(this.#channel.group, "KILL");
    this.#exit();
  }

  async #open(command: Command): Promise<void> {
    const marks = new Marks();
    let text = scriptOf(command, this.#target.facts.env, marks);
    if (command.policy) {
      text = thenEndSandbox(
        this.#held.use(await this.#target.sandbox(command.policy)).confine(text),
      );
    } else await this.#target.tidied();
    this.#channel = await this.#target.channels.open(
      { text: withHeartbeat(text, marks), marks, isTerminal: command.input === "terminal" },
      {
        data: (stream, bytes) => this.#output(stream, bytes),
        mark: (stream, mark) => this.#mark(stream, mark),
        closed: () => void this.#close().catch(this.#started.reject),
      },
    );
    this.#held.use(this.#target.adopt(this.#channel.group));
  }

  #output(stream: Stream, bytes: Buffer): void {
    if (!this.#startedStreams.has(stream)) return void (this.#complaint += bytes.toString());
    const drained = this.#listener.output(stream, bytes);
    const source = drained && this.#channel?.child[stream].pause();
    void drained?.then(() => source?.resume());
  }

  #mark(stream: Stream, mark: string): void {
    if (mark === ALIVE) return;
    if (mark === STARTED) {
      this.#startedStreams.add(stream);
      return this.#started.resolve();
    }
    // A sandbox closes at once, and its placeholders should go before anyone hears of the exit.
    if (this.#statuses.push(Number(mark)) === this.#streams && !this.#isSandboxed) this.#exit();
  }

  #exit(): void {
    if (this.#hasExited) return;
    this.#hasExited = true;
    this.#listener.exited(this.#statuses[0] ?? KILLED_STATUS);
  }

  async #close(): Promise<void> {
    // With no status, either the group was killed or the connection broke. Only then does this throw.
    if (this.#statuses.length === 0 && this.#channel) {
      await this.#target.signal(this.#channel.group, "KILL");
    }
    this.#held.dispose();
    if (this.#startedStreams.size === 0) {
      throw new TargetError("failed", this.#complaint.trim() || "the command did not start");
    }
    this.#exit();
    this.#listener.closed();
  }
}
