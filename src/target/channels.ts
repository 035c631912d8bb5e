// Runs scripts on a target, each on a session of its own.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import type { Carrier } from "./carrier.js";
import { TargetError } from "./errors.js";
import type { Marks } from "./marks.js";
import { printable } from "./script.js";

export type Stream = "stdout" | "stderr";

const READY = "sealrun-is-ready";

/**
 * All that the login shell sees, whether it is sh, csh or fish. The script follows as one line on
 * stdin, where no process list shows it. A terminal would echo that line and cut it short, so it
 * gets its usual modes only afterwards.
 */
const BOOTSTRAP = [
  `test -t 0 && command -p stty raw -echo`,
  `echo ${READY}`,
  `IFS= read -r sealrun_script || exit`,
  `test -t 0 && command -p stty sane cs8 38400 rows 24 cols 80`,
  `eval "$(printf "$sealrun_script")"`,
].join("; ");

/** sshd's ChannelTimeout closes a session that carries no data, whatever keeps the connection alive. */
export const HEARTBEAT_SECONDS = 2;

const LOGIN_TIMEOUT_SECONDS = 15;
const LOGIN_ADVICE =
  "If a login file there starts tmux or another program, let it do so only in an interactive " +
  "shell: case $- in *i*) exec tmux ;; esac";

const PATIENCE_WHEN_FULL_MS = 30_000;
const RETRY_WHEN_FULL_MS = 500;
const MAX_COMPLAINT_LENGTH = 2000;

export interface Script {
  text: string;
  marks: Marks;
  isTerminal?: boolean;
}

/** Hears nothing that came before the script, such as a login script's greeting. */
export interface ChannelListener {
  data(stream: Stream, bytes: Buffer): void;
  mark(stream: Stream, text: string): void;
  closed(): void;
}

export interface Channel {
  /** The script's process group on the target. */
  group: number;
  child: ChildProcessWithoutNullStreams;
}

export class Channels {
  readonly #carrier: Carrier;
  readonly #waiting = new Set<() => void>();
  #hasLoggedIn = false;

  constructor(carrier: Carrier) {
    this.#carrier = carrier;
  }

  /** Resolves when the script has begun. While the target takes no more sessions, it waits. */
  async open(script: Script, listener: ChannelListener): Promise<Channel> {
    const deadline = performance.now() + PATIENCE_WHEN_FULL_MS;
    for (;;) {
      const result = await this.#attempt(script, listener);
      if (typeof result !== "string") return result;
      if (!this.#carrier.isFull(result)) {
        const advice = script.isTerminal || !this.#hasLoggedIn ? `\n${LOGIN_ADVICE}` : "";
        const printed = stripVTControlCharacters(result).trim();
        throw new TargetError("failed", `no shell started on the target: ${printed}${advice}`);
      }
      if (performance.now() > deadline) {
        throw new TargetError("failed", "the target allows no more sessions (sshd's MaxSessions)");
      }
      await this.#vacancy();
    }
  }

  /** Resolves to what was printed if the script never began. */
  #attempt({ text, marks, isTerminal = false }: Script, listener: ChannelListener) {
    const { promise, resolve } = Promise.withResolvers<Channel | string>();
    const child = this.#carrier.start(`exec /bin/sh -c '${BOOTSTRAP}'`, isTerminal);
    const begin = marks.print("$$");
    const whole = `${isTerminal ? "" : `${begin} >&2;`} ${begin}\n${text}`;
    let unsent: string | undefined = `${printable(Buffer.from(whole))}\n`;
    let complaint = "";
    const sendScript = (): void => {
      if (unsent === undefined || (isTerminal && !complaint.includes(READY))) return;
      child.stdin.write(unsent);
      unsent = undefined;
    };

    const loginTimer = setTimeout(() => {
      // A command that was sent may yet run, so it must not be reported as one that never started.
      if (unsent === undefined && this.#hasLoggedIn) return;
      child.kill("SIGKILL");
      resolve(`the login did not finish within ${LOGIN_TIMEOUT_SECONDS} s. ${complaint}`);
      unsent = undefined;
    }, LOGIN_TIMEOUT_SECONDS * 1000);

    const begun = new Set<Stream>();
    for (const stream of ["stdout", "stderr"] as const) {
      const split = marks.splitter(
        (bytes) => {
          if (begun.has(stream)) return listener.data(stream, bytes);
          complaint = complaint.slice(-MAX_COMPLAINT_LENGTH) + bytes.toString();
          sendScript();
        },
        (mark) => {
          if (begun.has(stream)) return listener.mark(stream, mark);
          begun.add(stream);
          if (stream !== "stdout") return;
          this.#hasLoggedIn = true;
          resolve({ group: Number(mark), child });
        },
      );
      child[stream].on("data", split).on("end", () => split(null));
    }
    child.stdin.on("error", () => {});
    child.on("error", (error) => (complaint = error.message));
    child.on("close", () => {
      if (!begun.has("stdout")) return resolve(complaint);
      this.#waiting.values().next().value?.();
      listener.closed();
    });
    sendScript();
    return promise.finally(() => clearTimeout(loginTimer));
  }

  #vacancy(): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#waiting.delete(wake);
        resolve();
      };
      // The target may count a session for a moment after it has closed here.
      const timer = setTimeout(() => wake(), RETRY_WHEN_FULL_MS);
      this.#waiting.add(wake);
    });
  }
}
