// One run of a model's text, from its globals to its last word.
import { type Dialect, LOG_LEVELS, type LogLevel, Tag } from "../../../backend/code-protocol.js";
import type { Rules } from "../../../contract/rules.js";
import { FromWorker } from "../../../ipc/messages.js";
import type { CellCode } from "../../guest/cell-code.js";
import { NEEDS_PARSER } from "../../guest/engine.js";
import type { FailedResults } from "../../guest/helpers/failed-results.js";
import type { ToolCalls } from "../../guest/helpers/tools.js";
import type { Link } from "../../guest/link.js";
import type { Crossing } from "../../guest/values/crossing.js";
import type { Log } from "../../guest/web.js";
import { defineDialectGlobals } from "./dialect.js";
import { describeThrown } from "./errors.js";
import { afterPrelude, type Compiled, compileParsed, compileText } from "./forms.js";
import { defineAllTools, lazyTools } from "./tools-globals.js";

export interface CodeCell {
  text: string;
  dialect?: Dialect | undefined;
  /** Those of its tools, in their order. */
  keys: string[];
  rules: Rules;
  isVersion1: boolean;
  link: Link;
  values: Crossing;
  calls: Pick<ToolCalls, "lastId" | "call">;
  timers: { readonly size: number };
  failures: FailedResults;
  helpers: object;
  /** Gives the cell the web globals, or only some. */
  web(log: Log, only?: string[]): void;
  /** Keeps a function of ours from being used as text. */
  guard: (name: string, helper: unknown) => void;
}

export interface ModelCode extends CellCode {
  parsedJson: string | undefined;
}

const { stringify } = JSON;
const NativeError = Error;

/** Made before the code can replace the built-ins that would look a level up. */
const LEVEL_TAGS: Record<string, string> = Object.setPrototypeOf(
  Object.fromEntries(LOG_LEVELS.map((level, index) => [level, `${index}`])),
  null,
);

/** What a line costs besides its text, so that a flood of empty ones is cut too. */
const LINE_BYTES = 1;

/** As many of the text's first characters as fit, and their size in UTF-8. */
function fitting(text: string, room: number): { length: number; bytes: number } {
  let [length, bytes] = [0, 0];
  for (const character of text) {
    const size = character.length > 1 ? 4 : character < "\x80" ? 1 : character < "\u0800" ? 2 : 3;
    if (bytes + size > room) break;
    length += character.length;
    bytes += size;
  }
  return { length, bytes };
}

export class CodeRun implements ModelCode {
  parsedJson: string | undefined;
  readonly #cell: CodeCell;
  #compiled: Compiled | undefined;
  #phase: "new" | "parsing" | "running" = "new";
  #settled: { hasThrown: boolean; value: unknown } | undefined;
  #logRoom: number;

  constructor(cell: CodeCell) {
    const { dialect, keys, helpers, link } = cell;
    this.#cell = cell;
    this.#logRoom = link.limits.logBytes;
    if (dialect) {
      const log: Log = (level, text) => this.#emitLine(level, text);
      const call = async (index: number, input: unknown, shownAs = dialect.names[index] ?? "") =>
        keys[index] && this.#call(index, shownAs, input, []);
      cell.web(log, ["global", "setTimeout", "clearTimeout", ...dialect.webGlobals]);
      defineDialectGlobals(dialect, call, log, cell.guard);
    } else {
      const tools = lazyTools(keys, (index, key) => {
        const tool = (input: unknown, ...others: unknown[]) =>
          this.#call(index, `tools.${key}`, input, others);
        cell.guard(`tools.${key}`, tool);
        return tool;
      });
      Object.assign(globalThis, helpers, { tools });
      defineAllTools(link, keys);
      cell.web(this.#log);
    }
  }

  get hasReturned(): boolean {
    return this.#settled !== undefined;
  }

  nextStep(): (() => unknown) | number | undefined {
    const { text, dialect, rules } = this.#cell;
    const { parsedJson } = this;
    if (this.#phase === "running") return undefined;
    if (this.#phase === "new") {
      return () => this.#start(compileText(text, dialect?.forms ?? "any", rules.keepsMeaning));
    }
    if (parsedJson === undefined) return NEEDS_PARSER;
    return () => this.#start(compileParsed(JSON.parse(parsedJson), text, dialect?.forms));
  }

  stepEnded(): void {
    if (this.#settled?.hasThrown) this.fail(this.#settled.value);
  }

  encodeValue(): string {
    const { rules, timers, values } = this.#cell;
    // Only a journal of version 1 has such rules here, and its output includes this line.
    if (!rules.finishesWork && timers.size > 0) {
      const text = `The run ended with ${timers.size} timer(s) pending, which never fired. Await any that matter.`;
      this.#emitLine("warn", text);
    }
    return values.encode(this.#settled?.value, "value", "outputBytes");
  }

  complete(encodedValue: string): void {
    this.#emit(Tag.value, encodedValue);
    this.#cell.link.end("completed");
  }

  fail(thrown: unknown): void {
    const { dialect, keys, isVersion1, link } = this.#cell;
    let summary = "The code failed, and had replaced the built-ins that describe an error.";
    try {
      const scene = { body: this.#compiled, keys, isVersion1, givesAdvice: !dialect };
      const error = describeThrown(thrown, scene);
      this.#emit(Tag.error, stringify({ __proto__: null, ...error }));
      summary = `${error.name}: ${error.message}`;
    } catch {
      // The summary says why.
    }
    link.end(this.#compiled ? "runtime_error" : "syntax_error", summary);
  }

  #start(compiled: Compiled | undefined): void {
    const { dialect } = this.#cell;
    this.#phase = compiled ? "running" : "parsing";
    if (!compiled) return;
    this.#compiled = dialect?.prelude ? afterPrelude(dialect.prelude, compiled) : compiled;
    void this.#settle(this.#compiled);
  }

  async #settle({ run, callsValue }: Compiled): Promise<void> {
    try {
      const given = await run();
      const value: unknown = callsValue && typeof given === "function" ? await given() : given;
      this.#settled = { hasThrown: false, value };
    } catch (thrown) {
      this.#settled = { hasThrown: true, value: thrown };
    }
  }

  async #call(index: number, name: string, input: unknown, others: unknown[]): Promise<unknown> {
    const { values, calls, failures } = this.#cell;
    // `ids.map(tools.get)` passes an index and the array, which nobody meant as input.
    if (others.length > 0 && !Array.isArray(others[1])) {
      throw new TypeError("A tool takes one argument. Put all of its input in one object.");
    }
    // Made now, while the caller is on the stack.
    const failure = new NativeError();
    const answer = calls.call(index, name, values.encode(input, "input", "toolInputBytes"));
    const id = calls.lastId;
    try {
      return failures.watch(values.decode(String(await answer)), id, name);
    } catch (message) {
      if (typeof message !== "string") throw message;
      failure.message = message;
      failure.stack = failure.stack?.replace(/^Error/, () => `Error: ${message}`);
      throw failure;
    }
  }

  readonly #log: Log = (level, text) => {
    if (this.#logRoom < 0) return;
    const { length, bytes } = fitting(text, this.#logRoom - LINE_BYTES);
    const isCut = length < text.length || this.#logRoom < LINE_BYTES;
    this.#logRoom = isCut ? -1 : this.#logRoom - bytes - LINE_BYTES;
    if (length > 0 || !isCut) this.#emitLine(level, text.slice(0, length));
    if (!isCut) return;
    this.#emitLine("warn", `[The logs were cut at ${this.#cell.link.limits.logBytes} bytes.]`);
  };

  #emitLine(level: LogLevel, text: string): void {
    this.#emit(LEVEL_TAGS[level] ?? "0", text);
  }

  #emit(tag: string, text: string): void {
    this.#cell.link.send(FromWorker.text, 0, `${tag}${text}`, "outputBytes");
  }
}
