// `codex app-server` as a child process: JSON-RPC, one message a line.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { createInterface } from "node:readline";
import * as v from "valibot";
import { VERSION } from "../../generated/build.js";
import { spawn } from "../../plumbing/spawn.js";

const STOP_GRACE_MS = 2000;

const Line = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    id: v.optional(v.union([v.number(), v.string()])),
    method: v.optional(v.string()),
    params: v.optional(v.unknown()),
    result: v.optional(v.unknown()),
    error: v.optional(v.object({ message: v.string() })),
  }),
);

interface AppServerListener {
  notified(method: string, params: unknown): void;
  /** Resolves to the result, or to undefined to refuse the request. */
  asked(method: string, params: unknown): Promise<object | undefined>;
}

export class AppServer implements AsyncDisposable {
  /** Rejects when Codex ends. */
  readonly ended: Promise<never>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #listener: AppServerListener | undefined;
  readonly #pending = new Map<unknown, PromiseWithResolvers<unknown>>();

  constructor(
    codex: string,
    args: string[],
    options: { cwd: string; env: NodeJS.ProcessEnv; timeout?: number },
    listener?: AppServerListener,
  ) {
    // In a group of its own, so that Ctrl-C reaches only the launcher, which cancels in order.
    const child = spawn(codex, [...args, "app-server"], { ...options, detached: true });
    let log = "";
    child.stderr.on("data", (chunk: Buffer) => (log = (log + chunk.toString()).slice(-500)));
    child.stdin.on("error", () => {});
    createInterface(child.stdout).on("line", (line) => void this.#receive(line));
    this.#child = child;
    this.#listener = listener;
    this.ended = new Promise((_resolve, reject) => {
      child.on("error", reject);
      child.on("exit", (code, signal) =>
        reject(new Error(`Codex ended with ${signal ?? code}: ${log.trim()}`)),
      );
    });
    this.ended.catch(() => {});
  }

  async initialize(): Promise<void> {
    await this.request("initialize", { clientInfo: { name: "sealrun", version: VERSION } });
    this.#send({ method: "initialized" });
  }

  request(method: string, params: object): Promise<unknown> {
    const answer = Promise.withResolvers();
    const id = this.#pending.size + 1;
    this.#pending.set(id, answer);
    this.#send({ id, method, params });
    return Promise.race([answer.promise, this.ended]);
  }

  #send(message: object): void {
    this.#child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#child.stdin.end();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), STOP_GRACE_MS);
    await this.ended.catch(() => {});
    clearTimeout(timer);
  }

  async #receive(line: string): Promise<void> {
    const parsed = v.safeParse(Line, line);
    if (!parsed.success) return;
    const { id, method, params, result, error } = parsed.output;
    if (method === undefined) {
      if (error) this.#pending.get(id)?.reject(new Error(error.message));
      else this.#pending.get(id)?.resolve(result);
    } else if (id === undefined) {
      this.#listener?.notified(method, params);
    } else {
      const answer = await this.#listener?.asked(method, params);
      this.#send(
        answer ? { id, result: answer } : { id, error: { code: -32601, message: "declined" } },
      );
    }
  }
}
