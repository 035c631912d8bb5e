// The `process/*` methods, and the processes that one client has started.
import * as v from "valibot";
import { integerBetween } from "../plumbing/schema.js";
import { RemoteProcess } from "../target/process.js";
import type { Target } from "../target/target.js";
import { applyPolicy, EnvironmentPolicy, Variables } from "./environment.js";
import { type PathMap, Text } from "./paths.js";
import type { PolicyReader } from "./policy.js";
import { type Notify, ProcessLog } from "./process-log.js";
import { decodeBase64, method, RequestError } from "./request.js";

const MAX_CLOSED_PROCESSES = 64;
const MAX_REMEMBERED_WRITES = 4096;
/** Linux takes 128 KiB in one argument, and a sandbox is given the whole command as one. */
const MAX_COMMAND_LENGTH = 128 * 1024;

const Id = { processId: v.string() };
const count = (fallback: number) => v.nullish(integerBetween(0, 2 ** 64), fallback);

const startSchema = ({ Path }: PathMap) =>
  v.object({
    ...Id,
    argv: v.tupleWithRest([v.pipe(Text, v.nonEmpty("must not be empty"))], Text),
    cwd: Path,
    envPolicy: v.nullish(EnvironmentPolicy),
    env: Variables,
    tty: v.boolean(),
    pipeStdin: v.nullish(v.boolean(), false),
    arg0: v.nullish(v.null("is not supported on a target")),
    sandbox: v.optional(v.unknown()),
    enforceManagedNetwork: v.nullish(v.boolean()),
  });

interface Entry {
  log: ProcessLog;
  hasInput: boolean;
  writeIds: Set<string>;
  starting: Promise<RemoteProcess>;
  process?: RemoteProcess;
}

function forgetOldest(ids: Set<string>, most: number): string | undefined {
  const [oldest] = ids.size > most ? ids : [];
  if (oldest !== undefined) ids.delete(oldest);
  return oldest;
}

export class Processes {
  readonly methods;
  readonly #target: Target;
  readonly #readPolicy: PolicyReader;
  readonly #notify: Notify;
  readonly #entries = new Map<string, Entry>();
  readonly #closed = new Set<string>();

  constructor(target: Target, paths: PathMap, readPolicy: PolicyReader, notify: Notify) {
    this.#target = target;
    this.#readPolicy = readPolicy;
    this.#notify = notify;
    const Write = v.object({ ...Id, chunk: v.string(), writeId: v.pipe(v.string(), v.nonEmpty()) });
    const Read = v.object({
      ...Id,
      afterSeq: count(0),
      maxBytes: count(2 ** 64),
      waitMs: count(0),
    });
    this.methods = {
      "process/start": method(startSchema(paths), (params) => this.#start(params)),
      "process/write": method(Write, async ({ processId, chunk, writeId }) => ({
        status: await this.#write(processId, decodeBase64(chunk, "invalidParams"), writeId),
      })),
      "process/signal": method(
        v.object({ ...Id, signal: v.literal("interrupt") }),
        async (params) => {
          await (await this.#find(params.processId))?.interrupt();
          return {};
        },
      ),
      "process/terminate": method(v.object(Id), async ({ processId }) => {
        const process = await this.#find(processId);
        // Codex terminates every command that has ended, and what it left running should stay.
        const running = process?.isRunning ?? false;
        if (running) await process?.kill();
        return { running };
      }),
      "process/read": method(Read, ({ processId, afterSeq, maxBytes, waitMs }) => {
        const entry = this.#entries.get(processId);
        if (!entry) throw new RequestError("refused", "unknown process id");
        return entry.log.read(afterSeq, maxBytes, waitMs);
      }),
    };
  }

  async killAll(): Promise<void> {
    await Promise.allSettled(
      this.#entries.values().map(async ({ starting }) => (await starting).kill()),
    );
  }

  async #find(processId: string): Promise<RemoteProcess | undefined> {
    return this.#entries.get(processId)?.starting.catch(() => undefined);
  }

  async #start(params: v.InferOutput<ReturnType<typeof startSchema>>): Promise<object> {
    const { processId, argv, cwd: directory, tty: isTerminal, pipeStdin } = params;
    if (this.#entries.has(processId)) {
      throw new RequestError("refused", "that process id is in use");
    }
    if (params.enforceManagedNetwork) {
      throw new RequestError("failed", "a managed network cannot be enforced on the target");
    }
    const policy = this.#readPolicy(params.sandbox);
    const environment = applyPolicy(this.#target.facts.variables, params.envPolicy, params.env);
    if (JSON.stringify([argv, environment]).length > MAX_COMMAND_LENGTH) {
      throw new RequestError("failed", "Argument list too long");
    }
    const log = new ProcessLog({
      processId,
      isTerminal,
      isSandboxed: policy !== undefined,
      notify: this.#notify,
      onClosed: () => this.#retire(processId),
    });
    const input = isTerminal ? "terminal" : pipeStdin ? "pipe" : "none";
    const starting = RemoteProcess.start(
      this.#target,
      { argv, directory, input, policy, ...environment },
      log,
    );
    const entry: Entry = { log, starting, hasInput: input !== "none", writeIds: new Set() };
    this.#entries.set(processId, entry);
    try {
      entry.process = await starting;
    } catch (error) {
      this.#entries.delete(processId);
      throw error;
    }
    return { processId, sandboxType: policy ? "linuxSeccomp" : "none" };
  }

  async #write(processId: string, bytes: Buffer, writeId: string): Promise<string> {
    const entry = this.#entries.get(processId);
    if (!entry) return "unknownProcess";
    if (!entry.process) return "starting";
    if (!entry.hasInput) return "stdinClosed";
    if (entry.writeIds.has(writeId)) return "accepted";
    forgetOldest(entry.writeIds.add(writeId), MAX_REMEMBERED_WRITES);
    if (entry.process.isRunning && (await entry.process.write(bytes))) return "accepted";
    entry.writeIds.delete(writeId);
    throw new RequestError("failed", "failed to write to process stdin");
  }

  #retire(processId: string): void {
    const oldest = forgetOldest(this.#closed.add(processId), MAX_CLOSED_PROCESSES);
    if (oldest !== undefined) this.#entries.delete(oldest);
  }
}
