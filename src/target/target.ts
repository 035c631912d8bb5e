// Another machine, reached over one connection. Nothing here can run a request on this one.
import { messageOf, SealrunError } from "../contract/errors.js";
import { shellQuote } from "../plumbing/shell.js";
import type { Carrier } from "./carrier.js";
import { Channels } from "./channels.js";
import { TargetError } from "./errors.js";
import { askFacts, type Facts } from "./facts.js";
import { findSandboxFault } from "./sandbox-fault.js";
import { confine, type Policy, protectedPaths, removePlaceholders } from "./sandbox.js";
import { Shell } from "./shell.js";
import { parseSshUrl } from "./ssh-url.js";
import { connectSsh } from "./ssh.js";

const CLOSE_GRACE_MS = 2000;

interface Parts {
  url: string;
  carrier: Carrier;
  channels: Channels;
  /** Two, so that a slow file cannot hold up a signal. */
  files: Shell;
  signals: Shell;
  facts: Facts;
  sandboxFault: string | undefined;
}

export class Target implements AsyncDisposable {
  readonly url: string;
  readonly facts: Facts;
  readonly channels: Channels;
  /** Why no policy can be enforced, with the advice to give. */
  readonly sandboxFault: string | undefined;
  /** Aborts, with a `SealrunError`, if the connection breaks. */
  readonly loss: AbortSignal;
  readonly #parts: Parts;
  readonly #groups = new Set<number>();
  readonly #placeholders = new Set<string>();
  readonly #claim = `sealrun-${crypto.randomUUID()}`;
  #sandboxes = 0;
  #tidying: Promise<unknown> = Promise.resolve();
  #isClosing = false;

  static async connect(url: string): Promise<Target> {
    const address = parseSshUrl(url);
    await using stack = new AsyncDisposableStack();
    const carrier = stack.use(await connectSsh(address));
    const channels = new Channels(carrier);
    try {
      const [files, signals] = await Promise.all([Shell.open(channels), Shell.open(channels)]);
      const facts = await askFacts(files, address.directory);
      const sandboxFault = await findSandboxFault(files, facts);
      stack.move();
      return new Target({ url, carrier, channels, files, signals, facts, sandboxFault });
    } catch (cause) {
      throw new SealrunError("unavailable", `cannot use ${url}: ${messageOf(cause)}`, { cause });
    }
  }

  private constructor(parts: Parts) {
    this.#parts = parts;
    ({
      url: this.url,
      facts: this.facts,
      channels: this.channels,
      sandboxFault: this.sandboxFault,
    } = parts);
    const loss = new AbortController();
    this.loss = loss.signal;
    void Promise.race([parts.files.closed, parts.signals.closed]).then(() => {
      if (this.#isClosing) return;
      loss.abort(new SealrunError("outcome_unknown", "the connection to the target was lost"));
    });
  }

  /** Runs a short script, inside the sandbox if there is a policy. Resolves to its stdout. */
  async run(script: string, policy?: Policy, input?: Buffer): Promise<Buffer> {
    if (!policy) return this.#parts.files.run(script, input);
    using sandbox = await this.sandbox(policy);
    return await this.#parts.files.run(sandbox.confine(script), input);
  }

  /** Dispose of it when nothing runs in it any more. */
  async sandbox(policy: Policy): Promise<Disposable & { confine(script: string): string }> {
    if (this.sandboxFault) throw new TargetError("failed", this.sandboxFault);
    this.#sandboxes++;
    for (const path of protectedPaths(policy)) this.#placeholders.add(path);
    this.#updateLastWill();
    await this.tidied();
    return {
      confine: (script) => confine(script, policy, this.facts, this.#claim),
      [Symbol.dispose]: () => this.#leaveSandbox(),
    };
  }

  /** Resolves when the placeholders of ended sandboxes have gone. */
  tidied(): Promise<unknown> {
    return this.#tidying;
  }

  /** Until it is disposed of, the target itself kills the group if the connection ends. */
  adopt(group: number): Disposable {
    this.#groups.add(group);
    this.#updateLastWill();
    return {
      [Symbol.dispose]: () => {
        this.#groups.delete(group);
        this.#updateLastWill();
      },
    };
  }

  /** Rejects only if the connection is lost. */
  async signal(group: number, name: "INT" | "KILL"): Promise<void> {
    await this.#parts.signals.run(`kill -${name} -${group}; :`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isClosing = true;
    const { carrier, files, signals } = this.#parts;
    const { promise: late, resolve } = Promise.withResolvers<void>();
    const timer = setTimeout(() => resolve(), CLOSE_GRACE_MS);
    // The last will removes the placeholders, so it comes after any file operation that makes them.
    await Promise.race([files.close().then(() => signals.close()), late]);
    clearTimeout(timer);
    await carrier[Symbol.asyncDispose]();
  }

  /** Removing a placeholder unmounts it in every sandbox, so it waits for the last of them. */
  #leaveSandbox(): void {
    if (--this.#sandboxes > 0 || this.#placeholders.size === 0) return;
    this.#tidying = this.run(removePlaceholders(this.#placeholders, this.#claim)).catch(() => {});
    this.#placeholders.clear();
  }

  #updateLastWill(): void {
    const kills = [...this.#groups].map((group) => `kill -KILL -${group} 2>/dev/null;`).join("");
    const removals = removePlaceholders(this.#placeholders, this.#claim);
    this.#parts.signals.atExit(shellQuote(`${kills} ${removals}`));
  }
}
