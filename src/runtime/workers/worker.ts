// One worker process as the runtime sees it. It is not trusted to be alive or well-behaved.
import { Socket } from "node:net";
import { constants } from "node:os";
import { addon, type Confinement } from "../../addon/addon.js";
import { messageOf } from "../../contract/errors.js";
import { BUILD_ID } from "../../generated/build.js";
import { encodeMessage, messageSplitter } from "../../ipc/framing.js";
import { FromWorker, type Greeting, type Message } from "../../ipc/messages.js";
import { batchWrites } from "../../plumbing/back-pressure.js";
import type { Signal, Template } from "./template.js";
import { CRASH_ADVICE, describeExit, type Exit } from "./worker-death.js";

const { SIGKILL, SIGUSR2 } = constants.signals;

export interface WorkerOptions {
  profile: number;
  /** The descriptor of the root, for a reference. */
  root: number | undefined;
  maxMessageBytes: number;
  /** Returns why a worker that is confined only so far may run nothing. */
  judge: (confinement: Confinement) => string | undefined;
}

export interface WorkerListener {
  ready(worker: Worker): void;
  message(worker: Worker, message: Message): void;
  /** Called once, after every message that the worker sent. */
  died(worker: Worker, reason: string, exit: Exit): void;
}

/** A write fails once a worker has exited, and a plain socket would then drop its unread last words. */
class WorkerSocket extends Socket {
  override _write(chunk: Buffer, encoding: BufferEncoding, done: () => void): void {
    super._write(chunk, encoding, () => done());
  }

  override _writev(chunks: { chunk: Buffer; encoding: BufferEncoding }[], done: () => void): void {
    super._writev?.(chunks, () => done());
  }
}

export class Worker {
  readonly template: Template;
  /** Absent until it is ready. */
  confinement: Confinement | undefined;
  readonly #socket: Socket;
  readonly #signal: Signal;
  readonly #options: WorkerOptions;
  readonly #listener: WorkerListener;
  #exit: Exit | undefined;
  #fault: string | undefined;

  /** Throws if this process has no room for it. */
  constructor(template: Template, options: WorkerOptions, listener: WorkerListener) {
    const { profile, root, maxMessageBytes } = options;
    const [ours, theirs] = addon().socketPair();
    this.template = template;
    this.#options = options;
    this.#listener = listener;
    const socket = (this.#socket = new WorkerSocket({ fd: ours }).on("error", () => {}).unref());
    try {
      const descriptors = root === undefined ? [theirs] : [theirs, root];
      this.#signal = template.start(profile, descriptors, (exit) => {
        this.#exit = exit;
        if (socket.closed) this.#die(exit);
      });
    } catch (error) {
      socket.destroy();
      throw error;
    } finally {
      addon().closeSocket(theirs);
    }
    const splitter = messageSplitter(maxMessageBytes, (message) => this.#receive(message));
    socket.on("close", () => (this.#exit ? this.#die(this.#exit) : this.#signal(SIGKILL)));
    socket.on("data", (chunk: Buffer) => {
      try {
        splitter.push(chunk);
      } catch (error) {
        this.kill(messageOf(error));
      }
    });
  }

  /** What has been sent to it, and is still in this process because it has not been reading. */
  get unreadBytes(): number {
    return this.#socket.writableLength;
  }

  send(kind: number, number: number, text: string): void {
    batchWrites(this.#socket);
    this.#socket.write(encodeMessage(kind, number, text));
  }

  /** It sends what it has queued, says `released`, and ends. */
  stop(): void {
    this.#signal(SIGUSR2);
  }

  lowerPriority(): void {
    this.#signal(0);
  }

  /** Nothing more is heard from it. */
  kill(reason = "it was no longer needed"): void {
    this.#fault ??= reason;
    this.#socket.destroy();
  }

  #receive(message: Message): void {
    const { kind, text } = message;
    if (this.#socket.destroyed) return;
    if (kind === FromWorker.fatal) return this.kill(`${text}. ${CRASH_ADVICE}`);
    if (this.confinement) return this.#listener.message(this, message);
    const greeting: Partial<Greeting> = kind === FromWorker.ready ? JSON.parse(text) : {};
    const { buildId, confinement } = greeting;
    if (buildId !== BUILD_ID || !confinement) {
      return this.kill("it is from a different build of sealrun; restart after an upgrade");
    }
    const fault = this.#options.judge(confinement);
    if (fault) return this.kill(fault);
    this.confinement = confinement;
    this.template.hasWorked = true;
    this.#listener.ready(this);
  }

  #die(exit: Exit): void {
    this.#listener.died(this, this.#fault ?? describeExit(exit), exit);
  }
}
