import { type CellSetup, FromWorker, ToWorker } from "../../ipc/messages.js";
import { toolKey } from "../../session/tool-key.js";
import { NativePromise, parse, table } from "./intrinsics.js";
import type { Link } from "./link.js";
import { markMcpResult } from "./mcp-results.js";
import { asJson } from "./values.js";

interface OpenCall {
  resolve(result: unknown): void;
  reject(message: string): void;
}

export class ToolCalls {
  readonly #link: Link;
  readonly #open = table<OpenCall>();
  #lastId = 0;
  #openCount = 0;

  constructor(link: Link) {
    this.#link = link;
  }

  get openCount(): number {
    return this.#openCount;
  }

  /** Called before the program runs, while the built-ins can be trusted. */
  globals(specs: CellSetup["tools"]) {
    const catalogue = specs.map((spec) => ({ ...spec, name: toolKey(spec.name) }));
    const functions = catalogue.map(
      ({ name }, index) => [name, (input: unknown) => this.#call(index, input)] as const,
    );
    return { tools: Object.fromEntries(functions), ALL_TOOLS: catalogue };
  }

  settle(kind: number, id: number, text: string): void {
    const call = this.#open[id];
    delete this.#open[id];
    if (call) this.#openCount--;
    if (kind === ToWorker.toolError) return call?.reject(text);
    const result: unknown = parse(text);
    if (kind === ToWorker.mcpResult) markMcpResult(result);
    call?.resolve(result);
  }

  #call(toolIndex: number, input: unknown): Promise<unknown> {
    const json = input === undefined ? "" : asJson(input);
    let call: OpenCall | undefined;
    const promise = new NativePromise((resolve, reject) => (call = { resolve, reject }));
    // The runtime counts calls too, so nothing that can throw may follow the message.
    this.#link.send(FromWorker.call, toolIndex, json, "toolInputBytes");
    this.#open[++this.#lastId] = call;
    this.#openCount++;
    return promise;
  }
}
