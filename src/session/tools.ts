// Tools as the library's users write them, and their bridge to a cell's calls.
import { messageOf } from "../contract/errors.js";
import type { ToolCall, ToolSpec } from "./backend.js";
import { toolKey } from "./tool-key.js";

export interface ToolContext {
  /** Aborts if the cell ends before the tool has answered. */
  readonly signal: AbortSignal;
}

export interface ToolDefinition {
  /** Shown to the program in `ALL_TOOLS`. */
  description?: string;
  /**
   * The input comes from the program, as JSON, and is not validated. The result goes back as JSON.
   * A throw rejects the program's call with the error's message.
   */
  run(input: unknown, context: ToolContext): unknown;
}

export type Tools = Readonly<Record<string, ToolDefinition["run"] | ToolDefinition>>;

/** Runs the calls of one cell. */
export class ToolRunner {
  readonly specs: ToolSpec[] = [];
  readonly #definitions = new Map<ToolSpec, ToolDefinition>();
  readonly #running = new Map<ToolCall, AbortController>();

  constructor(tools: Tools) {
    if (tools instanceof Map) throw new TypeError("tools must be a plain object");
    const keys = new Set<string>();
    for (const [name, tool] of Object.entries(tools)) {
      if (name === "") throw new TypeError("a tool's name must not be empty");
      const key = toolKey(name);
      if (keys.has(key)) throw new TypeError(`two tools would both be named ${key}`);
      keys.add(key);
      const definition = typeof tool === "function" ? { run: tool } : tool;
      if (typeof definition?.run !== "function") {
        throw new TypeError(`tool "${name}" must be a function, or an object with a run function`);
      }
      const description = definition.description ?? "";
      const spec: ToolSpec = { name, description, wireName: { name }, kind: "function" };
      this.specs.push(spec);
      this.#definitions.set(spec, definition);
    }
  }

  async call(call: ToolCall): Promise<void> {
    const controller = new AbortController();
    this.#running.set(call, controller);
    // Node makes the signal on first use, which costs more than the rest of a quick call.
    const context = {
      get signal() {
        return controller.signal;
      },
    };
    try {
      const input: unknown = call.inputJson === undefined ? undefined : JSON.parse(call.inputJson);
      const result = await this.#definitions.get(call.tool)?.run(input, context);
      // Encoding a huge string only to refuse it would stall every other session.
      if (typeof result === "string" && call.refuseOversized?.(result.length)) return;
      call.resolve(JSON.stringify(result) ?? "null");
    } catch (error) {
      call.reject(messageOf(error));
    } finally {
      this.#running.delete(call);
    }
  }

  cancel(call: ToolCall): void {
    this.#running.get(call)?.abort();
  }
}
