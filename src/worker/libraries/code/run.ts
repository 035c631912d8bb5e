// One run of a model's text, from its globals to its last word.
import { FromWorker } from "../../../ipc/messages.js";
import { type Dialect, LOG_LEVELS, type LogLevel, Tag } from "../../../session/code-protocol.js";
import { type Base64, ValueCodec } from "../../../session/value-codec.js";
import { NEEDS_PARSER } from "../../guest/engine.js";
import type { Driver } from "../../guest/event-loop.js";
import type { Link } from "../../guest/link.js";
import type { Log } from "../../guest/web.js";
import { furnishDialect } from "./dialect.js";
import { describeThrown } from "./errors.js";
import { afterPrelude, type Compiled, compileParsed, compileText } from "./forms.js";

type RawTool = (input: string) => Promise<unknown>;

export interface CodeCell {
  text: string;
  dialect?: Dialect | undefined;
  link: Link;
  calls: { readonly openCount: number };
  timers: { readonly size: number };
  helpers: { tools: Record<string, RawTool>; store(key: unknown, value: unknown): void };
  /** Gives the cell the web globals, or only some. */
  web(log: Log, only?: string[]): void;
  rejections: Set<Promise<unknown>>;
}

const { stringify } = JSON;
const { apply, get } = Reflect;
const forEach = get(Set.prototype, "forEach");
const NativeError = Error;
const [toBase64, fromBase64] = [
  get(Uint8Array.prototype, "toBase64"),
  get(Uint8Array, "fromBase64"),
];
const BASE64: Base64 = {
  encode: (bytes) => apply(toBase64, bytes, []),
  decode: (text) => apply(fromBase64, undefined, [text]),
};

/** Made before the code can replace the built-ins that would look a level up. */
const LEVEL_TAGS: Record<string, string> = Object.setPrototypeOf(
  Object.fromEntries(LOG_LEVELS.map((level, index) => [level, `${index}`])),
  null,
);

const NEVER_SETTLES =
  "The code awaits a promise that nothing can settle: no tool call or timer is pending.";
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

/** Takes the steps that every run takes, with no effect. */
export function rehearse(): void {
  compileText("return 0;", "any");
  new ValueCodec("exact", BASE64).encode([0], "value");
}

export class CodeRun implements Driver {
  ending: Driver["ending"];
  readonly #cell: CodeCell;
  readonly #codec: ValueCodec;
  #compiled: Compiled | undefined;
  #phase: "new" | "parsing" | "running" = "new";
  parsedJson: string | undefined;
  #settled: { value: unknown } | { thrown: unknown } | undefined;
  #logRoom: number;

  constructor(cell: CodeCell) {
    const { dialect, helpers, link } = cell;
    this.#cell = cell;
    this.#codec = new ValueCodec(dialect?.values ?? "exact", BASE64);
    this.#logRoom = link.limits.logBytes;
    const tools = Object.fromEntries(
      Object.entries(helpers.tools).map(([name, raw]) => [
        name,
        (input: unknown, ...others: unknown[]) => this.#call(raw, input, others),
      ]),
    );
    if (dialect) {
      const log: Log = (level, text) => this.#emitLine(level, text);
      cell.web(log, ["global", "setTimeout", "clearTimeout", ...dialect.webGlobals]);
      furnishDialect(dialect, async (name, input) => tools[name]?.(input), log);
    } else {
      Object.assign(globalThis, helpers, { tools, store: this.#store });
      cell.web(this.#log);
    }
  }

  nextStep(): (() => unknown) | number | undefined {
    const { text, dialect, calls, timers } = this.#cell;
    const settled = this.#settled;
    const { parsedJson } = this;
    if (this.#phase === "new") return () => this.#start(compileText(text, dialect?.forms ?? "any"));
    if (this.#phase === "parsing") {
      if (parsedJson === undefined) return NEEDS_PARSER;
      return () => this.#start(compileParsed(JSON.parse(parsedJson), dialect !== undefined));
    }
    if (dialect) return undefined;
    if (settled && "thrown" in settled) return () => this.fail(settled.thrown);
    if (calls.openCount > 0 || (!settled && timers.size > 0)) return undefined;
    return () => this.#finish();
  }

  fail(thrown: unknown): void {
    const { text, dialect, helpers } = this.#cell;
    const category = this.#compiled ? "runtime_error" : "syntax_error";
    try {
      const scene = {
        text,
        body: this.#compiled,
        toolNames: Object.keys(helpers.tools),
        givesAdvice: !dialect,
      };
      const error = describeThrown(thrown, scene);
      this.#emit(Tag.error, stringify({ __proto__: null, ...error }));
      this.ending = { category, error: `${error.name}: ${error.message}` };
    } catch {
      this.ending = {
        category,
        error: "The code failed, and had replaced the built-ins that describe an error.",
      };
    }
  }

  #start(compiled: Compiled | undefined): void {
    const { dialect } = this.#cell;
    this.#phase = compiled ? "running" : "parsing";
    if (!compiled) return;
    this.#compiled = dialect?.prelude ? afterPrelude(dialect.prelude, compiled) : compiled;
    void this.#settle(this.#compiled);
  }

  async #settle({ run, callsValue }: Compiled): Promise<void> {
    const { dialect } = this.#cell;
    try {
      const value = await run();
      this.#settled = { value: callsValue && typeof value === "function" ? await value() : value };
      if (dialect) this.#complete(this.#settled.value);
    } catch (thrown) {
      this.#settled = { thrown };
      if (dialect) this.fail(thrown);
    }
    if (!this.ending || !dialect) return;
    // A framework's code ends with its body, before any work that it left behind can log.
    this.#cell.link.end(this.ending.category, this.ending.error);
    this.#cell.link.halt();
  }

  /** The code and its calls are done. What this throws fails the run. */
  #finish(): void {
    const { rejections, link, timers } = this.#cell;
    // The engine must be given a real promise, so the code's own `forEach` must not be asked.
    apply(forEach, rejections, [(rejected: Promise<unknown>) => link.engine.isFulfilled(rejected)]);
    if (!this.#settled) throw new NativeError(NEVER_SETTLES);
    if (timers.size > 0) {
      const text = `The run ended with ${timers.size} timer(s) pending, which never fired. Await any that matter.`;
      this.#emitLine("warn", text);
    }
    if ("value" in this.#settled) this.#complete(this.#settled.value);
  }

  #complete(value: unknown): void {
    this.#emit(Tag.value, this.#codec.encode(value, "value"));
    this.ending = { category: "completed", error: "" };
  }

  async #call(raw: RawTool, input: unknown, others: unknown[]): Promise<unknown> {
    // `ids.map(tools.get)` passes an index and the array, which nobody meant as input.
    if (!this.#cell.dialect && others.length > 0 && !Array.isArray(others[1])) {
      throw new TypeError("A tool takes one argument. Put all of its input in one object.");
    }
    // Made now, while the caller is on the stack.
    const failure = new NativeError();
    const answer = raw(this.#codec.encode(input, "input"));
    try {
      return this.#codec.decode(String(await answer));
    } catch (message) {
      if (typeof message !== "string") throw message;
      failure.message = message;
      failure.stack = failure.stack?.replace(/^Error/, () => `Error: ${message}`);
      throw failure;
    }
  }

  /** The store holds plain JSON, and the cell's own helper would turn a Map into `{}`. */
  readonly #store = (key: unknown, value: unknown): void => {
    const [json, bytes] = this.#codec.encode(value, "the stored value").split("\n", 2);
    if (bytes) throw new TypeError("The store cannot hold a Uint8Array. Use bytes.toBase64().");
    this.#cell.helpers.store(key, json ? JSON.parse(json) : undefined);
  };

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
