// A shell that stays open on the target, so that a short script costs one round trip.
import { type Channel, type Channels, HEARTBEAT_SECONDS } from "./channels.js";
import { errorOfScript, TargetError } from "./errors.js";
import { Marks } from "./marks.js";
import { printable } from "./script.js";

/** The system's own utilities come first: a sandboxed command may be able to write the others. */
const PREAMBLE = `PATH=/usr/bin:/bin:$PATH; LC_ALL=C; export PATH LC_ALL
trap exit HUP PIPE TERM
`;

/** Where `printf` is not built in, its format is an argument, and Linux takes 128 KiB in one. */
const MAX_INLINE_LENGTH = 100_000;

export class Shell {
  /** Resolves when the shell has gone. */
  readonly closed: Promise<void>;
  readonly #channels: Channels;
  readonly #marks = new Marks();
  readonly #pending: PromiseWithResolvers<Buffer>[] = [];
  readonly #gone = Promise.withResolvers<void>();
  #child: Channel["child"] | undefined;
  #output: Buffer[] = [];

  static async open(channels: Channels): Promise<Shell> {
    const shell = new Shell(channels);
    await shell.#start("exec /bin/sh -s");
    shell.#child?.stdin.write(PREAMBLE);
    const heartbeat = setInterval(() => shell.#child?.stdin.write("\n"), HEARTBEAT_SECONDS * 1000);
    void shell.closed.then(() => clearInterval(heartbeat));
    return shell;
  }

  private constructor(channels: Channels) {
    this.#channels = channels;
    this.closed = this.#gone.promise;
  }

  /** Runs a script in a subshell, after those given before it. Resolves to its stdout. */
  run(script: string, input: Buffer = Buffer.alloc(0)): Promise<Buffer> {
    const format = input.length > MAX_INLINE_LENGTH ? undefined : printable(input);
    if (format === undefined || format.length > MAX_INLINE_LENGTH) {
      return new Shell(this.#channels).#runAlone(script, input);
    }
    if (!this.#child) return Promise.reject(connectionLost());
    const fed = format ? `printf '${format}' | (${script}\n)` : `exec </dev/null\n${script}`;
    this.#child.stdin.write(this.#reporting(fed));
    return this.#expectReply();
  }

  /** Replaces what the shell does as it ends, as it will when the connection breaks. */
  atExit(quotedScript: string): void {
    this.#child?.stdin.write(`trap ${quotedScript} EXIT\n`);
  }

  close(): Promise<void> {
    this.#child?.stdin.end();
    return this.closed;
  }

  /** A shell reads ahead in its input, so large data needs a session where it is the only input. */
  async #runAlone(script: string, input: Buffer): Promise<Buffer> {
    const reply = this.#expectReply();
    reply.catch(() => {}); // It can fail before the start is heard of.
    await this.#start(PREAMBLE + this.#reporting(script));
    this.#child?.stdin.end(input);
    return reply;
  }

  #reporting(script: string): string {
    return `{ complaint=$( (${script}\n) 2>&1 >&3 3>&- ); } 3>&1; ${this.#marks.print('"$? $complaint"')}\n`;
  }

  #expectReply(): Promise<Buffer> {
    const reply = Promise.withResolvers<Buffer>();
    this.#pending.push(reply);
    return reply.promise;
  }

  async #start(text: string): Promise<void> {
    const channel = await this.#channels.open(
      { text, marks: this.#marks },
      {
        data: (stream, bytes) => stream === "stdout" && this.#output.push(bytes),
        mark: (_stream, mark) => this.#settle(mark),
        closed: () => {
          this.#child = undefined;
          this.#gone.resolve();
          for (const reply of this.#pending.splice(0)) reply.reject(connectionLost());
        },
      },
    );
    this.#child = channel.child;
  }

  #settle(mark: string): void {
    const reply = this.#pending.shift();
    const status = Number.parseInt(mark, 10);
    if (status === 0) reply?.resolve(Buffer.concat(this.#output));
    else reply?.reject(errorOfScript(status, mark.slice(mark.indexOf(" "))));
    this.#output = [];
  }
}

const connectionLost = () => new TargetError("failed", "the connection to the target was lost");
