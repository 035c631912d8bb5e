import { type CellSetup, FromWorker, ToWorker } from "../../../ipc/messages.js";
import { toolKey } from "../../../tools/key.js";
import { NativeError, NativePromise, parse, slice, table } from "../intrinsics.js";
import type { Link } from "../link.js";
import type { Crossing } from "../values/crossing.js";
import { errorText } from "../values/text.js";
import type { FailedResults } from "./failed-results.js";
import { markMcpResult } from "./mcp-results.js";

interface OpenCall {
  name: string;
  resolve(result: unknown): void;
  reject(message: string): void;
  /** Made where the call was, if calls are traced. */
  origin: Error | undefined;
}

interface Options {
  isTraced: boolean;
  /** Whether a call past `openToolCalls` waits its turn. The runtime would reject it. */
  queues: boolean;
}

export class ToolCalls {
  readonly isTraced: boolean;
  readonly #link: Link;
  readonly #crossing: Crossing;
  readonly #failures: FailedResults;
  readonly #open = table<OpenCall>();
  /** The calls that wait for an earlier one to be answered, by id. */
  readonly #queued = table<{ toolIndex: number; json: string }>();
  readonly #mostSent: number;
  #lastId = 0;
  #lastSentId = 0;
  #openCount = 0;
  #lastFailure: { message: string; origin: Error | undefined } | undefined;

  constructor(link: Link, crossing: Crossing, failures: FailedResults, options: Options) {
    const { isTraced, queues } = options;
    this.#mostSent = queues ? link.limits.openToolCalls : Infinity;
    this.#crossing = crossing;
    this.#failures = failures;
    this.isTraced = isTraced;
    this.#link = link;
  }

  get openCount(): number {
    return this.#openCount;
  }

  get lastId(): number {
    return this.#lastId;
  }

  /** Called before the program runs, while the built-ins can be trusted. */
  globals(specs: CellSetup["tools"]) {
    const catalogue = specs.map((spec) => ({ ...spec, name: toolKey(spec.name) }));
    const functions = catalogue.map(
      ({ name }, index) => [name, (input: unknown) => this.call(index, name, input)] as const,
    );
    return { tools: Object.fromEntries(functions), ALL_TOOLS: catalogue };
  }

  settle(kind: number, id: number, text: string): void {
    const call = this.#open[id];
    delete this.#open[id];
    if (call) this.#openCount--;
    if (call) this.#sendNext();
    if (kind === ToWorker.toolError) {
      if (call?.origin) this.#lastFailure = { message: text, origin: call.origin };
      return call?.reject(text);
    }
    const result: unknown = parse(text);
    if (kind === ToWorker.mcpResult) markMcpResult(result);
    call?.resolve(this.#failures.watch(result, id, `tools.${call.name}`));
  }

  /** The stack of the call whose failure this is. */
  framesOf(thrown: unknown): string | undefined {
    const failure = this.#lastFailure;
    if (!failure || failure.message !== thrown) return undefined;
    return slice(errorText(failure.origin), "Error".length);
  }

  call(toolIndex: number, name: string, input: unknown): Promise<unknown> {
    const json = input === undefined ? "" : this.#crossing.asJson(input, "input", "toolInputBytes");
    const origin = this.isTraced ? new NativeError() : undefined;
    let call: OpenCall | undefined;
    const promise = new NativePromise(
      (resolve, reject) => (call = { name, resolve, reject, origin }),
    );
    const link = this.#link;
    link.check(FromWorker.call, json, "toolInputBytes");
    if (this.#openCount < this.#mostSent) {
      // The runtime counts calls too, so nothing that can throw may follow the message.
      link.sendChecked(FromWorker.call, toolIndex, json);
      this.#lastSentId++;
    } else if (this.#lastId >= link.limits.toolCalls) link.exceed("toolCalls");
    else this.#queued[this.#lastId + 1] = { toolIndex, json };
    this.#open[++this.#lastId] = call;
    this.#openCount++;
    return promise;
  }

  #sendNext(): void {
    const next = this.#queued[this.#lastSentId + 1];
    if (!next) return;
    this.#link.sendChecked(FromWorker.call, next.toolIndex, next.json);
    delete this.#queued[++this.#lastSentId];
  }
}
